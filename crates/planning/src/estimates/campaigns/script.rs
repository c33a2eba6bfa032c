//! Writes a starter batch script for each strategy. `./task NUMBER` is the user's program.

use purser_domain::campaign::{Campaign, Strategy};
use purser_domain::duration::slurm_limit;
use purser_estimate::campaign::Shape;

use super::site::Site;
use crate::estimates::cluster_context::Placed;

fn header(task: &Placed, shape: Shape, more: &[String]) -> String {
    let job = &task.job;
    let options = [
        job.account.as_ref().map(|account| format!("account={account}")),
        Some(format!("partition={}", job.partition)),
        task.options.get("qos").map(|qos| format!("qos={qos}")),
        Some(format!("ntasks={}", shape.workers)),
        Some(format!("cpus-per-task={}", job.cpus)),
        (job.gpus > 0).then(|| format!("gpus-per-task={}", job.gpus)),
        task.options.get("mem-per-cpu").map(|memory| format!("mem-per-cpu={memory}")),
        Some(format!("time={}", slurm_limit(shape.limit / 60))),
    ];
    let lines = options.into_iter().flatten().chain(more.iter().cloned());
    lines.fold("#!/bin/bash\n".to_owned(), |text, line| text + "#SBATCH --" + &line + "\n")
}

/// Writes the workers' loop: each takes the last line of a file of remaining tasks, under a lock.
fn workers(site: &Site, is_preemptible: bool) -> String {
    let (first, last) = site.numbers();
    let todo = if first == 0 { "todo".to_owned() } else { format!("todo{first}") };
    let give_back = format!(
        "  # When preempted, leave the task to another job.\n  \
        trap '{{ flock 9; echo \"$task\" | grep . >&9; }} 9>>{todo}; exit' TERM\n"
    );
    format!(
        r#"# Once, before the first job: seq {last} -1 {first} >{todo}
take() {{
  flock 9
  task=$(tail -n 1 {todo})
  truncate -s -$((${{#task}} + 1)) {todo}
  [ -n "$task" ]
}} 9>>{todo}
work() {{
{}  # Later than this, the longest task would not end in time.
  while ((SECONDS <= {})) && take; do
    ./task "$task"
    task=
  done
}}
export -f take work
srun bash -c work
"#,
        if is_preemptible { &give_back } else { "" },
        site.pack.limit - site.single().limit
    )
}

pub(super) fn of(
    strategy: Strategy,
    site: &Site,
    campaign: &Campaign,
    is_one_of_several: bool,
) -> String {
    let (plan, count, most) =
        (site.plan(strategy, campaign), site.tasks.count, site.rules.submitted);
    let (first, last) = site.numbers();
    let header = |task: &Placed, more: Option<String>| {
        let cluster = is_one_of_several.then(|| format!("clusters={}", task.job.cluster));
        header(task, plan.shape, &Vec::from_iter(cluster.into_iter().chain(more)))
    };
    let ordinary = || header(&site.task, None);
    let jumbo =
        || header(site.preemptible.as_ref().unwrap_or(&site.task), Some("requeue".to_owned()));
    match strategy {
        Strategy::Separate => format!(
            "{}\n# sbatch this.sh NUMBER, for each from {first} to {last},\n# with at most {most} in the queue.\n./task \"$1\"\n",
            ordinary()
        ),
        Strategy::Array => {
            let size = count.min(site.rules.array_size).min(most).max(1);
            let (throttle, pace) = match campaign.throttle {
                Some(_) => (
                    format!("%{}", plan.throttle),
                    "each when the one before is nearly done".to_owned(),
                ),
                None => (String::new(), format!("with at most {most} tasks in the queue")),
            };
            let array = format!("array=0-{}{throttle}", size - 1);
            let how = format!(
                "# sbatch this.sh FIRST, for {first}, {} and so on,\n# {pace}.\n",
                first + size
            );
            format!(
                "{}\n{}task=$((${{1:-{first}}} + SLURM_ARRAY_TASK_ID))\n((task > {last})) || ./task \"$task\"\n",
                header(&site.task, Some(array)),
                if size < count { &how } else { "" }
            )
        }
        Strategy::Packed => {
            format!(
                "{}\n# Keep some in the queue while tasks are left.\n{}",
                ordinary(),
                workers(site, false)
            )
        }
        Strategy::Jumbo => format!(
            "{}\n# Keep some in the queue, with --ntasks as small as the gaps are.\n{}",
            jumbo(),
            workers(site, true)
        ),
        Strategy::Adaptive => {
            let qos = |task: &Placed| task.job.qos.clone().unwrap_or_else(|| "normal".to_owned());
            let boost = site.boosted.as_ref().map(|task| {
                format!("# Once {} are done: sbatch --qos={}\n", plan.boost_at, qos(task))
            });
            let boost = boost.unwrap_or_default();
            if plan.jumbo_most_tasks == 0 {
                return format!("{}\n{boost}{}", ordinary(), workers(site, false));
            }
            let how = format!(
                "# Count the tasks that are left every 10 minutes.\n# Submit it as it is while over {} remain, and then with --qos={}.\n",
                plan.jumbo_above.max(count.saturating_sub(plan.jumbo_most_tasks)),
                qos(&site.task)
            );
            format!("{}\n{how}{boost}{}", jumbo(), workers(site, true))
        }
    }
}
