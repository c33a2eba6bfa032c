//! Checks whether a cluster's `PrologSlurmctld` can keep a refused job from starting.

use crate::snapshot::Properties;

pub const PROLOG: &str = "PrologSlurmctld";
/// The setting under which the agent reports a `PrologScript`. Only the agent can read the script.
pub const PROLOG_SCRIPT_SETTING: &str = "PurserPrologScript";
/// The setting under which the agent reports where `purser-slurm` is installed.
pub const PROGRAM_SETTING: &str = "PurserProgram";

text_enum! {
    pub enum PrologScript {
        /// It is `purser-slurm`, or ends with its verdict.
        Decides = "decides",
        /// It runs `purser-slurm`, and goes on.
        DropsVerdict = "drops_verdict",
        Unrelated = "unrelated",
    }
}

/// Lists a hook's scripts. From Slurm 24.05 there can be several, as `PrologSlurmctld[0]`.
pub fn scripts<'a>(settings: &'a Properties, hook: &'a str) -> impl Iterator<Item = &'a str> {
    let is_hook = move |name: &str| name.split('[').next() == Some(hook);
    settings.iter().filter(move |(name, _)| is_hook(name)).map(|(_, path)| path.as_str())
}

/// Describes what is wrong with the prolog's setup, and the remedy.
pub fn prolog_problem(settings: &Properties) -> Option<String> {
    let program = settings.get(PROGRAM_SETTING).map_or("/usr/sbin/purser-slurm", String::as_str);
    let script = settings.get(PROLOG_SCRIPT_SETTING).and_then(|word| word.parse().ok());
    Some(match (&scripts(settings, PROLOG).collect::<Vec<_>>()[..], script) {
        ([], _) => {
            format!("No job is checked. Set {PROLOG}={program} and restart slurmctld")
        }
        ([_], None | Some(PrologScript::Decides)) => return None,
        ([path], Some(PrologScript::Unrelated)) => format!(
            "No job is checked, because {PROLOG} does not run Purser. End {path} with: exec {program}"
        ),
        ([path], Some(PrologScript::DropsVerdict)) => format!(
            "Refused jobs may start, because {PROLOG} does not end with Purser's verdict. End \
             {path} with: exec {program}"
        ),
        (several, _) => format!(
            "Refused jobs can start, and are then charged until they are stopped: slurm.conf has \
             {} {PROLOG} lines, and Slurm follows the script that ends first. Keep one line, for a \
             script that runs your own and ends with: exec {program}",
            several.len()
        ),
    })
}
