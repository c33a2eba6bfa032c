//! For staff: how busy each cluster is now, and how fresh that knowledge is.

use leptos::prelude::*;
use purser_domain::amount::{counted, grouped};
use purser_domain::estimate::roughly;
use purser_service::Result;
use purser_service::clusters::queue::{self, Queue};
use purser_service::paging::Paging;
use purser_service::status::{self, ClusterStatus};

use crate::ui::bar::{bar, percent};
use crate::ui::layout::{Card, Tone, anchor, badge};
use crate::ui::snapshot_age::age;
use crate::ui::table::Table;
use crate::web::{PageRequest, link};

pub struct Machines(Vec<(ClusterStatus, Queue)>);

impl Machines {
    /// Clusters without an agent are left out.
    pub async fn load(request: &PageRequest) -> Result<Self> {
        let ((portal, actor), mut all) = (request.parts()?, Vec::new());
        for cluster in status::clusters(portal).await? {
            let queue =
                queue::queue(portal, actor, &cluster.name, &Default::default(), &Paging::first(1))
                    .await?;
            all.extend(queue.taken_at.map(|_| (cluster, queue)));
        }
        Ok(Self(all))
    }

    pub fn view(&self) -> AnyView {
        let cards = self.0.iter().map(|(cluster, queue)| card(cluster, queue, self.0.len() > 1));
        cards.collect_view().into_any()
    }
}

fn card(cluster: &ClusterStatus, queue: &Queue, is_named: bool) -> AnyView {
    let page = |path| link::to(path, &[("cluster", &cluster.name)]);
    let table = Table::new(format!("The partitions of {}", cluster.name), &queue.partitions)
        .text("Partition", |load| anchor(link::to("/queue", &[("cluster", &cluster.name), ("partition", &load.partition)]), &load.partition))
        .text("In use", |load| {
            load.total.map(|total| {
                let parts = [("spent", load.in_use), ("others", load.down)];
                view! { <span class="meter">{bar(&parts, total)}<span>{percent(load.in_use, total)}</span></span> }
            })
        })
        .number("Waiting", |load| grouped(load.waiting_jobs))
        .number("Usual wait", |load| load.usual_wait_seconds.map(|wait| if wait < 60 { "At once".to_owned() } else { roughly(wait) }))
        .view("The portal knows no partition yet.");
    let nodes = match cluster.nodes - cluster.nodes_in_service {
        _ if cluster.nodes == 0 => None,
        0 => Some(badge(Tone::Good, "No node is down")),
        down => Some(badge(
            Tone::Warn,
            format!("{} of {} down", grouped(down), counted(cluster.nodes, "node")),
        )),
    };
    let (tone, words) =
        if queue.is_stale { ("bad", "Stale: last reported ") } else { ("plain", "Reported ") };
    let heard = queue
        .taken_at
        .map(|time| view! { <span class=format!("badge {tone}")>{words}{age(time)}" ago"</span> });
    let title =
        if is_named { format!("{} now", cluster.name) } else { "The machine now".to_owned() };
    let more = anchor(page("/machine"), "Map");
    view! { <Card title more><p class="actions">{nodes}{heard}</p>{table}</Card> }.into_any()
}
