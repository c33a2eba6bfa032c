//! The home page's card that guides a newcomer to their first job.

use leptos::prelude::*;

use crate::ui::layout::{Card, Tone, anchor, badge};
use crate::web::{link, rendering};

pub fn card(project: Option<&str>) -> AnyView {
    let joining = match project {
        Some(name) => view! {
            {badge(Tone::Good, "Done")}
            <p>"The page of "{anchor(format!("{}#submitting", link::project(name)), name)}" has a script to start from."</p>
        }
        .into_any(),
        None => {
            let user = rendering().actor().map(|actor| actor.name.clone()).unwrap_or_default();
            view! {
                <p>"A project pays for your jobs. "{anchor("/join", "Ask to join one")}", give its lead your user name, "<code>{user}</code>", or "
                    {anchor("/requests/new?kind=project", "ask for a project of your own")}"."</p>
            }
            .into_any()
        }
    };
    view! {
        <Card title="Your first job" id="jobs">
            <ol class="steps">
                <li><strong>"Join a project."</strong>{joining}</li>
                <li>
                    <strong>"Try it here first."</strong>
                    <p>{anchor("/why/check", "Check your script")}" for mistakes, and "
                        {anchor("/plan", "see its cost and when it would start")}"."</p>
                </li>
                <li>
                    <strong>"Submit it on the cluster with "<code>"sbatch"</code>"."</strong>
                    <p>"It then appears on this page. If it is refused, waits or dies, "{anchor("/why", "find out why")}"."</p>
                </li>
            </ol>
        </Card>
    }
    .into_any()
}
