//! A batch script to start from, for each strategy. `./task NUMBER` stands for the user's program.

use purser_domain::campaign::{Campaign, Strategy};
use purser_domain::duration::slurm_limit;
use purser_estimate::campaign::Shape;

use super::site::Site;
use crate::estimates::request::Placed;

fn header(task: &Placed, shape: Shape, more: &[String]) -> String {
    let job = &task.job;
    let options = [
        job.account.as_ref().map(|it| format!("account={it}")),
        Some(format!("partition={}", job.partition)),
        task.options.get("qos").map(|it| format!("qos={it}")),
        Some(format!("ntasks={}", shape.workers)),
        Some(format!("cpus-per-task={}", job.cpus)),
        (job.gpus > 0).then(|| format!("gpus-per-task={}", job.gpus)),
        task.options.get("mem-per-cpu").map(|it| format!("mem-per-cpu={it}")),
        Some(format!("time={}", slurm_limit(shape.limit / 60))),
    ];
    let lines = options.into_iter().flatten().chain(more.iter().cloned());
    lines.fold("#!/bin/bash\n".to_owned(), |text, it| text + "#SBATCH --" + &it + "\n")
}

/// A task is claimed by making its folder, which only one worker can do.
fn workers(site: &Site, is_preemptible: bool) -> String {
    let release = r#"  trap 'rmdir "$claim"; exit' TERM  # preempted: leave it to another job
"#;
    format!(
        r#"work() {{
{}  for ((task = 0; task < {} && SECONDS <= {}; task++)); do
    mkdir "claims/$task" 2>/dev/null || continue
    claim=claims/$task; ./task "$task"; claim=
  done
}}
export -f work
mkdir -p claims
srun bash -c work
"#,
        if is_preemptible { release } else { "" },
        site.tasks.count,
        site.pack.limit - site.single().limit
    )
}

pub(super) fn of(strategy: Strategy, site: &Site, campaign: &Campaign) -> String {
    let (plan, count, most) =
        (site.plan(strategy, campaign), site.tasks.count, site.rules.submitted);
    let jumbo = || {
        header(site.preemptible.as_ref().unwrap_or(&site.task), plan.shape, &["requeue".to_owned()])
    };
    match strategy {
        Strategy::Separate => {
            let how = format!(
                "# sbatch this.sh NUMBER, for each from 0 to {}, with at most {most} in the queue.",
                count.saturating_sub(1)
            );
            format!("{}\n{how}\n./task \"$1\"\n", header(&site.task, plan.shape, &[]))
        }
        Strategy::Array => {
            let size = count.min(site.rules.array_size).min(most).max(1);
            let array = format!("array=0-{}%{}", size - 1, plan.throttle);
            let how = if size < count {
                format!(
                    "# sbatch this.sh FIRST, for 0, {size} and so on, each when the one before is nearly done.\n"
                )
            } else {
                String::new()
            };
            format!(
                "{}\n{how}task=$((${{1:-0}} + SLURM_ARRAY_TASK_ID))\n((task >= {count})) || ./task \"$task\"\n",
                header(&site.task, plan.shape, &[array])
            )
        }
        Strategy::Packed => format!(
            "{}\n# Submit it until every task has a claim.\n{}",
            header(&site.task, plan.shape, &[]),
            workers(site, false)
        ),
        Strategy::Jumbo => format!(
            "{}\n# Keep some in the queue, with --ntasks as small as the gaps are.\n{}",
            jumbo(),
            workers(site, true)
        ),
        Strategy::Adaptive => {
            let qos = |it: &Placed| it.job.qos.clone().unwrap_or_else(|| "normal".to_owned());
            let boost = site
                .boosted
                .as_ref()
                .map(|it| format!("# Once {} are done: sbatch --qos={}\n", plan.boost_at, qos(it)));
            let how = format!(
                "# Count the claims every 10 minutes, and submit it as it is while over {} tasks remain.\n# After that: sbatch --qos={}\n{}",
                plan.jumbo_above,
                qos(&site.task),
                boost.unwrap_or_default()
            );
            format!("{}\n{how}{}", jumbo(), workers(site, true))
        }
    }
}
