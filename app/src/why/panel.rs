//! Advice from one's own recent jobs, for the home page.

use leptos::prelude::*;
use purser_domain::why::Habit;
use purser_service::Result;
use purser_service::why::habits;

use crate::ui::findings;
use crate::ui::layout::{Card, anchor};
use crate::web::PageRequest;

const ON_THE_HOME_PAGE: usize = 2;
const AT_MOST: usize = 20;

pub struct Panel(Vec<Habit>);

pub async fn load(request: &PageRequest) -> Result<Panel> {
    let (portal, actor) = request.parts()?;
    Ok(Panel(habits::own(portal, actor).await?))
}

impl Panel {
    /// A card with the most pressing advice, or nothing if there is none.
    pub fn view(&self) -> AnyView {
        let more = (self.0.len() > ON_THE_HOME_PAGE).then(|| anchor("/why#advice", "All advice"));
        self.card(ON_THE_HOME_PAGE, more.into_any())
    }

    pub fn whole(&self) -> AnyView {
        self.card(AT_MOST, ().into_any())
    }

    fn card(&self, most: usize, more: AnyView) -> AnyView {
        let list = findings::habits(&self.0[..most.min(self.0.len())], true);
        let title = format!("Advice from your last {} days", habits::DAYS);
        (!self.0.is_empty())
            .then(|| view! { <Card title id="advice" more>{list}</Card> })
            .into_any()
    }
}
