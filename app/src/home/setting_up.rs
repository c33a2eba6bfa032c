//! The steps that set up a new portal.

use leptos::prelude::*;
use purser_service::queries::attention::Attention;

use crate::ui::layout::{Card, Tone, anchor, badge};

pub fn first_steps(attention: &Attention) -> AnyView {
    let done = |is_done: bool| is_done.then(|| badge(Tone::Good, "Done"));
    let (imported, allocated) = (done(attention.has_jobs), done(attention.allocations > 0));
    let confirmed = done(attention.has_jobs && attention.unconfirmed_partitions == 0);
    view! {
        <Card title="Setting up">
            <ol class="steps">
                <li>
                    <strong>"Import the accounting history."</strong>{imported}
                    <p>"Export it on the cluster, then import it here with the portal's own --data folder. The "
                        {anchor("/projects", "projects")}" show their usage at once."</p>
                    <pre>{format!("{} > jobs.txt\n\npurser import sacct jobs.txt", purser_service::import::sacct::EXPORT_COMMAND)}</pre>
                </li>
                <li>
                    <strong>"Confirm what each partition spends."</strong>{confirmed}
                    <p>"The portal guesses CPU or GPU, and books nothing until you agree. "{anchor("/partitions", "See the partitions")}
                        ". If the centre has a time zone, a unit or rates of its own, "{anchor("/rules", "write its rules")}" first."</p>
                </li>
                <li>
                    <strong>"Add the current allocations."</strong>{allocated}
                    <p>{anchor("/allocations/new", "Create them one by one")}", or import your spreadsheet:"</p>
                    <pre>"purser import allocations allocations.csv"</pre>
                </li>
                <li>
                    <strong>"Let people in."</strong>
                    <p>"Give each a one-time link from the "{anchor("/people", "list of people")}", or "{anchor("/admin", "set up single sign-on and mail")}"."</p>
                </li>
                <li>
                    <strong>"Let leads ask for credit."</strong>
                    <p>"Set the "{anchor("/categories", "categories' caps")}" first. The manual's page on connecting Slurm goes on to enforcement."</p>
                </li>
            </ol>
        </Card>
    }
    .into_any()
}
