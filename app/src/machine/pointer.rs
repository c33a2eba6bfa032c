//! Names the node under the pointer or the arrow keys. It asks for one node at a time, so a page
//! with thousands of them carries only their colours.

use leptos::ev::{KeyboardEvent, PointerEvent};
use leptos::html::Div;
use leptos::prelude::*;
use leptos::server_fn::codec::Json;
use serde::{Deserialize, Serialize};

use crate::ui::browser::{OneAtATime, follow_props};

#[derive(Clone, Serialize, Deserialize)]
pub struct Grid {
    pub cluster: String,
    pub partition: String,
    pub nodes: usize,
    pub columns: usize,
    pub taken_at: i64,
}

#[server(prefix = "/fn", endpoint = "node", input = Json)]
async fn describe(
    cluster: String,
    partition: String,
    place: usize,
) -> Result<String, ServerFnError> {
    let request = expect_context::<crate::web::PageRequest>();
    let (portal, actor) = request.parts()?;
    let node = purser_service::machine::node_at(portal, actor, &cluster, &partition, place).await?;
    Ok(super::map::sentence(&node))
}

#[island]
pub fn NodePointer(props: Grid) -> impl IntoView {
    let label = format!("Nodes of {}", props.partition);
    let (grid, surface) = (RwSignal::new(props), NodeRef::<Div>::new());
    let (place, said) = (RwSignal::new(None::<usize>), RwSignal::new(String::new()));
    let asking = StoredValue::new_local(OneAtATime::default());
    let ask = move || {
        asking.get_value().run(move || async move {
            let (Grid { cluster, partition, .. }, place) =
                (grid.get_untracked(), place.get_untracked()?);
            said.set(
                describe(cluster, partition, place)
                    .await
                    .unwrap_or("The portal did not answer.".to_owned()),
            );
            Some(())
        });
    };
    surface.on_load(move |surface| {
        follow_props(&surface, move |new| {
            grid.set(new);
            ask();
        });
    });
    let size =
        move || grid.with(|grid| (grid.nodes, grid.columns, grid.nodes.div_ceil(grid.columns)));
    let choose = move |index: usize| {
        if index < untrack(size).0 && place.get_untracked() != Some(index) {
            place.set(Some(index));
            ask();
        }
    };
    let point = move |event: PointerEvent| {
        let (Some(surface), (_, columns, _)) = (surface.get_untracked(), untrack(size)) else {
            return;
        };
        let frame = surface.get_bounding_client_rect();
        let cell =
            |at: i32, edge: f64| ((f64::from(at) - edge) * columns as f64 / frame.width()) as usize;
        choose(
            cell(event.client_y(), frame.top()) * columns
                + cell(event.client_x(), frame.left()).min(columns - 1),
        );
    };
    let step = move |event: KeyboardEvent| {
        let ((nodes, columns, _), now) = (untrack(size), place.get_untracked().unwrap_or(0));
        choose(match &*event.key() {
            "ArrowLeft" => now.saturating_sub(1),
            "ArrowRight" => now + 1,
            "ArrowUp" => now.checked_sub(columns).unwrap_or(now),
            "ArrowDown" => now + columns,
            "Home" => 0,
            "End" => nodes - 1,
            _ => return,
        });
        event.prevent_default();
    };
    let outline = move || {
        let (place, (_, columns, rows)) = (place.get()?, size());
        let share = |part: usize, whole: usize| format!("calc(100% * {part} / {whole})");
        Some(view! {
            <div style:left=share(place % columns, columns) style:top=share(place / columns, rows)
                style:width=share(1, columns) style:height=share(1, rows)></div>
        })
    };
    let words = move || Some(said.get()).filter(|words| !words.is_empty());
    view! {
        <div class="pointer" role="slider" tabindex="0" aria-label=label node_ref=surface
            aria-valuemin="1" aria-valuemax=move || size().0 aria-valuenow=move || place.get().unwrap_or(0) + 1
            aria-valuetext=words on:pointermove=point on:pointerdown=point on:keydown=step
            on:focus=move |_| choose(place.get_untracked().unwrap_or(0))>
            {outline}
        </div>
        <p class="node gestures" aria-hidden="true">{move || words().unwrap_or("Point at a node to read about it.".to_owned())}</p>
    }
}
