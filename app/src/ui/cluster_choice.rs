//! Which cluster a page is about, and the tabs that lead to the others.

use leptos::prelude::*;
use purser_service::{Result, clusters};

use super::layout::switch;
use crate::web::{PageRequest, link};

pub struct ClusterChoice {
    pub name: String,
    in_service: Vec<String>,
}

impl ClusterChoice {
    /// The one that the address names, or else the first. `None` in a portal that knows none.
    pub async fn load(request: &PageRequest) -> Result<Option<Self>> {
        let known = clusters::list(request.portal(), request.actor()?).await?.into_iter();
        let in_service = Vec::from_iter(known.filter(|one| !one.retired).map(|one| one.name));
        let name = request.value("cluster").map(str::to_owned).or(in_service.first().cloned());
        Ok(name.map(|name| Self { name, in_service }))
    }

    pub fn tabs(&self, path: &str) -> Option<AnyView> {
        let tab = |name: &String| {
            (link::to(path, &[("cluster", name)]), name.clone(), *name == self.name)
        };
        (self.in_service.len() > 1)
            .then(|| switch("Cluster", self.in_service.iter().map(tab).collect()))
    }
}
