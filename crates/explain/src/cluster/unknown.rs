//! Finds names in a request that the cluster does not know, or that the user may not use.

use std::collections::BTreeSet;

use purser_domain::snapshot::Properties;
use purser_domain::why::Cause::{self, *};
use purser_slurm::hostlist;
use purser_slurm::script::{Gres, Place, Request, Sbatch, releases};

use super::hardware::features_in;
use super::{Cluster, MISFITS};
use crate::clue::{Clue, Edit};
use crate::format::{closest, code, names};

type Finder = fn(&Cluster, &Request) -> Option<Clue>;

/// False for a name with a variable or placeholder in it, which cannot be checked.
pub fn is_literal(name: &str) -> bool {
    !name.contains(['$', '{', '<', '`'])
}

/// Reports `typed` unless it is in `known`. `what` is like "a node", and `whose` like "you have".
pub fn unknown<'a>(
    (cause, rule): (Cause, &str),
    (typed, what): (&str, &str),
    whose: &str,
    known: impl IntoIterator<Item = &'a str> + Clone,
) -> Option<Clue> {
    if !is_literal(typed) || known.clone().into_iter().any(|name| name == typed) {
        return None;
    }
    let message = format!("{} is not {what}; {whose} {}.", code(typed), names(known.clone()));
    let Some(meant) = closest(typed, known.clone()) else {
        return Some(Clue::new(cause, rule, message, "Choose one of those, or leave it out."));
    };
    // Between `cpu01` and `cpu02`, only the user can choose.
    let is_certain = closest(typed, known.into_iter().filter(|name| *name != meant)).is_none();
    let edit = is_certain.then(|| Edit::Rename {
        within: Place::default(),
        typed: typed.to_owned(),
        meant: meant.to_owned(),
    });
    Some(Clue::new(cause, rule, message, format!("Write {}.", code(meant))).edit(edit))
}

pub fn clues(cluster: &Cluster, request: &Request) -> Vec<Clue> {
    let finders: [(Finder, &[&str]); 9] = [
        (partition, &["partition"]),
        (account, &["account"]),
        (gres, &["gres", "gpus", "gpus-per-node", "gpus-per-task"]),
        (feature, &["constraint"]),
        (node, &["nodelist", "exclude"]),
        (license, &["licenses"]),
        (reservation, &["reservation"]),
        (array, &["array"]),
        (expedited_requeue, &["requeue"]),
    ];
    finders
        .iter()
        .filter_map(|(find, options)| Some(find(cluster, request)?.at_option(request, options)))
        .collect()
}

fn expedited_requeue(cluster: &Cluster, request: &Request) -> Option<Clue> {
    let release = Sbatch::of(cluster.snapshot.settings.as_ref()?).release?;
    let asked = request.text("requeue").filter(|mode| !mode.is_empty())?;
    let is_on = cluster
        .setting("SlurmctldParameters")
        .is_some_and(|flags| flags.contains("enable_expedited_requeue"));
    let message = "This cluster has not switched expedited requeueing on.";
    (releases::with_value("requeue", asked).contains(&release) && !is_on)
        .then(|| Clue::new(BadDirective, "expedite-is-off", message, "Write `--requeue` alone."))
}

fn partition(cluster: &Cluster, request: &Request) -> Option<Clue> {
    let all = Some(cluster.partitions()).filter(|all| !all.is_empty())?;
    if request.partitions.is_empty()
        && cluster.snapshot.settings.is_some()
        && !all.iter().any(|known| known.is_default)
    {
        let fix = format!("Add `--partition` with one of {}.", names(cluster.listed_partitions()));
        let clue = Clue::new(
            InvalidPartition,
            "no-partition",
            "The job names no partition, and the cluster has no default.",
            fix,
        );
        // A centre's filter may choose one.
        return Some(clue.warning_if(cluster.setting("JobSubmitPlugins").is_none()));
    }
    let typed =
        request.partitions.iter().find(|name| all.iter().all(|known| known.name != **name))?;
    unknown(
        (InvalidPartition, "unknown-partition"),
        (typed, "a partition"),
        "the cluster has",
        cluster.listed_partitions(),
    )
}

fn account(cluster: &Cluster, request: &Request) -> Option<Clue> {
    if cluster.associations().is_empty() || !cluster.enforces("associations") {
        return None;
    }
    let own = cluster.accounts_of(&cluster.user);
    if own.is_empty() {
        let message = format!(
            "{} belongs to no Slurm account, so every job is refused.",
            code(&cluster.user)
        );
        return Some(Clue::new(
            InvalidAccount,
            "no-association",
            message,
            "Ask your project's lead to add you to the project.",
        ));
    }
    let typed = request.account.as_ref()?.to_lowercase();
    // The same words whether or not it exists, since the portal hides other people's projects.
    let what = "an account that you belong to";
    unknown((InvalidAccount, "not-account-member"), (&typed, what), "you have", own)
}

fn gres(cluster: &Cluster, request: &Request) -> Option<Clue> {
    let known = cluster.gres_names();
    let is_described = cluster.nodes().iter().any(|node| node.threads_per_core.is_some());
    let found =
        request.all_gres().filter(|_| is_described).find_map(|Gres { name, kind, .. }| {
            let kinds: BTreeSet<&str> = known
                .iter()
                .filter_map(|key| key.strip_prefix(name.as_str())?.strip_prefix(':'))
                .collect();
            let bare: BTreeSet<&str> =
                known.iter().filter_map(|key| key.split(':').next()).collect();
            unknown(
                (InvalidGres, "unknown-gres"),
                (name, "a generic resource"),
                "the cluster has",
                bare,
            )
            .or_else(|| {
                let what = format!("a type of {}", code(name));
                unknown(
                    (InvalidGres, "unknown-gres-type"),
                    (kind.as_ref()?, &what),
                    "the cluster has",
                    kinds,
                )
            })
        });
    found.map(|clue| clue.explaining(&MISFITS))
}

fn feature(cluster: &Cluster, request: &Request) -> Option<Clue> {
    cluster.nodes().iter().find(|node| node.threads_per_core.is_some())?;
    let known: BTreeSet<&str> =
        cluster.nodes().iter().flat_map(|node| &node.features).map(String::as_str).collect();
    let typed = features_in(request.text("constraint")?).find(|name| !known.contains(name))?;
    unknown(
        (UnsatisfiableRequest, "unknown-feature"),
        (typed, "a feature of any node"),
        "they have",
        known,
    )
}

fn node(cluster: &Cluster, request: &Request) -> Option<Clue> {
    cluster.nodes().iter().find(|node| node.threads_per_core.is_some())?;
    let known: BTreeSet<&str> = cluster.nodes().iter().map(|node| node.name.as_str()).collect();
    let lists = ["nodelist", "exclude"]
        .iter()
        .filter_map(|option| request.text(option))
        .filter(|list| !list.contains('/'));
    let typed =
        lists.filter_map(hostlist::expand).flatten().find(|name| !known.contains(name.as_str()))?;
    unknown((UnsatisfiableRequest, "unknown-node"), (&typed, "a node"), "the cluster has", known)
}

fn license(cluster: &Cluster, request: &Request) -> Option<Clue> {
    cluster.snapshot.settings.as_ref()?;
    let known: Vec<Gres> = cluster
        .setting("Licenses")
        .unwrap_or_default()
        .split(',')
        .filter_map(Gres::parse)
        .collect();
    // A server's licences (`name@server`) are in the accounting database, not in the settings.
    request.licenses.iter().filter(|license| !license.name.contains('@')).find_map(|asked| {
        let Some(all) = known.iter().find(|license| license.name == asked.name) else {
            let known = known.iter().map(|license| license.name.as_str());
            return unknown(
                (InvalidLicense, "unknown-license"),
                (&asked.name, "a licence"),
                "the cluster has",
                known,
            );
        };
        let message = format!(
            "The job asks for {} licences of {}; the cluster has {}.",
            asked.count,
            code(&asked.name),
            all.count
        );
        (asked.count > all.count)
            .then(|| Clue::new(InvalidLicense, "licenses-over-total", message, "Ask for fewer."))
    })
}

fn reservation(cluster: &Cluster, request: &Request) -> Option<Clue> {
    // Without an agent, the portal knows only of its own maintenance.
    cluster.snapshot.settings.as_ref()?;
    let (all, typed) =
        (cluster.snapshot.reservations.as_ref()?, request.text("reservation")?.split(',').next()?);
    let accounts = cluster.accounts_of(&cluster.user);
    let admits = |properties: &Properties| {
        let allows = |key: &str, is_own: &dyn Fn(&str) -> bool| {
            properties.get(key).is_none_or(|list| match list.starts_with('-') {
                true => !list.split(',').any(|name| is_own(name.trim_start_matches('-'))),
                false => list.split(',').any(is_own),
            })
        };
        let is_under = |name: &str| {
            accounts.iter().any(|own| {
                *own == name || cluster.lineage(own).iter().any(|row| row.account == name)
            })
        };
        allows("Users", &|name| name.eq_ignore_ascii_case(&cluster.user))
            && allows("Accounts", &|name| accounts.is_empty() || is_under(name))
    };
    let own: Vec<&str> = all
        .iter()
        .filter(|known| admits(&known.properties))
        .map(|known| known.name.as_str())
        .collect();
    let (rule, what) = match all.iter().any(|known| known.name == typed) {
        true => ("reservation-denied", "reserved for you or your accounts"),
        false => ("unknown-reservation", "a reservation"),
    };
    unknown((InvalidReservation, rule), (typed, what), "you may use", own)
}

fn array(cluster: &Cluster, request: &Request) -> Option<Clue> {
    let (highest, size) = (request.array?.highest_index, cluster.max_array_size()?);
    let message = format!(
        "The array's highest index is {highest}; the cluster allows {}.",
        (size - 1).max(0)
    );
    let fix = "Split it into several arrays that start at 0, and add an offset to the index in \
               the script.";
    (highest >= size).then(|| Clue::new(ArrayTooLarge, "array-too-large", message, fix))
}
