//! How to submit a job under a project.

use leptos::prelude::*;
use purser_service::clusters::partitions::Partition;
use purser_service::projects::Project;
use purser_service::queries::allocations::Allocation;

use crate::ui::layout::{Card, anchor};
use crate::web::{centre, rendering};

pub fn card(project: &Project, allocations: &[Allocation], partitions: &[Partition]) -> AnyView {
    let now = rendering().portal().now();
    let covers = |allocation: &Allocation, partition: &Partition| {
        (allocation.starts_at..allocation.ends_at).contains(&now)
            && allocation.resource == partition.unit
            && (allocation.partitions.is_empty() || allocation.partitions.contains(&partition.name))
    };
    let needs_none = project.exempt || centre::rules().is_without_balances;
    let usable = partitions.iter().filter(|partition| !partition.retired && partition.confirmed);
    let mut usable: Vec<_> = usable
        .filter(|partition| needs_none || allocations.iter().any(|own| covers(own, partition)))
        .collect();
    usable.sort_by_key(|partition| partition.resource);
    let partition = usable
        .first()
        .map(|first| format!("#SBATCH --partition={}\n", first.name))
        .unwrap_or_default();
    let script = format!(
        "#!/bin/bash\n#SBATCH --account={}\n{partition}#SBATCH --time=01:00:00\n\nsrun ./your-program",
        project.name
    );
    let names: Vec<String> = usable
        .iter()
        .map(|partition| {
            format!(
                "{} on {} ({})",
                partition.name,
                partition.cluster,
                centre::label(partition.unit)
            )
        })
        .collect();
    let covered = match names.is_empty() {
        true if needs_none => String::new(),
        true => "No current allocation covers a partition, so its jobs may be refused. ".to_owned(),
        false => format!("It can use {}. ", names.join(", ")),
    };
    let interactive = format!("salloc --account={}", project.name);
    view! {
        <Card id="submitting" title="Submitting under this project" more=anchor("/plan", "What would a job cost?")>
            <pre>{script}</pre>
            <p>{covered}"For an interactive job, run "<code>{interactive}</code>"."</p>
        </Card>
    }
    .into_any()
}
