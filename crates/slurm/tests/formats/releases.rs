//! Every reader, on what each release printed. The JSON of 23.02 and 23.11 is what 24.11 prints
//! when it is asked for those versions of the format.

use purser_domain::JobState::{self, *};
use purser_slurm::sacct::Job;
use purser_slurm::sacctmgr::{self, limits};
use purser_slurm::script::Sbatch;
use purser_slurm::{scontrol, sshare};

use crate::support::*;

const RELEASES: [&str; 2] = ["24.11", "26.05"];

fn captured(release: &str, name: &str) -> String {
    text_fixture(&format!("{release}/{name}.txt"))
}

fn jobs(release: &str, file: &str) -> Vec<Job> {
    without_lines(read(fixture(&format!("{release}/{file}"))).clean())
}

#[test]
fn the_text_export_has_every_kind_of_job() {
    for release in RELEASES {
        let all = jobs(release, "sacct.txt");
        let rows = |id: &str| all.iter().filter(|job| job.id == id).collect::<Vec<_>>();
        let expected: [(&str, &[(JobState, i64)]); 12] = [
            ("1", &[(Completed, 8)]),
            ("2", &[(Failed, 1)]),
            ("3", &[(Completed, 2)]),
            ("4_2", &[(Completed, 1)]),
            ("5+1", &[(Completed, 1)]),
            ("10", &[(Requeued, 2), (Completed, 2)]),
            ("12", &[(Resizing, 2), (Completed, 1)]),
            ("14", &[(Cancelled, 0)]),
            ("15", &[(Pending, 0)]),
            ("18", &[(Running, 1)]),
            ("19", &[(Suspended, 1)]),
            ("20", &[(NodeFail, 1)]),
        ];
        for (id, runs) in expected {
            let found: Vec<_> =
                rows(id).iter().map(|job| (job.state.unwrap(), job.billing)).collect();
            assert_eq!(found, runs, "{release}: job {id}");
        }
        let plain = rows("1")[0];
        assert_eq!(
            (plain.cpus, plain.size.mem_mib, plain.time_limit_minutes),
            (4, 32_768, Some(10))
        );
        assert_eq!(
            plain.elapsed_seconds,
            Some((plain.end.unwrap() - plain.start.unwrap()).num_seconds())
        );
        assert_eq!(
            (rows("3")[0].gpus, rows("4_2")[0].raw_id, rows("5+1")[0].raw_id),
            (2, Some(4), Some(6))
        );
        assert_eq!(rows("7")[0].reservation.as_deref(), Some("course"));
        assert_eq!(rows("13")[0].admin_comment.as_deref(), Some("over budget"));
        assert_eq!(
            (rows("16_[1,4-20%2]")[0].array_tasks, rows("17_[0-40:4]")[0].array_tasks),
            (Some(18), Some(11))
        );
        assert_eq!(rows("12")[1].start, rows("12")[0].end, "{release}");
    }
}

#[test]
fn an_export_of_all_columns_gives_the_same_job() {
    for release in RELEASES {
        assert_eq!(
            jobs(release, "sacct-all-columns.txt"),
            jobs(release, "sacct.txt")[..1],
            "{release}"
        );
    }
}

#[test]
fn the_json_gives_the_jobs_of_the_text() {
    for release in RELEASES {
        let mut text = jobs(release, "sacct.txt");
        // Before 25.11, the text takes 128 off such an exit code.
        text.iter_mut().find(|job| job.id == "9").unwrap().exit_code = Some("200:0".to_owned());
        assert_eq!(jobs(release, "sacct.json"), text, "{release}");
    }
}

#[test]
fn the_other_shapes_of_json_give_them_too() {
    for (shape, file, release) in [
        ("23.02", "sacct.json", "24.11"),
        ("23.11", "sacct.json", "24.11"),
        ("26.05", "sacct-complex.json", "26.05"),
    ] {
        let (json, mut text) = (jobs(shape, file), jobs(release, "sacct.txt"));
        text.retain(|job| json.iter().any(|other| other.id == job.id));
        // 23.02 tells a signal, but calls every exit a success.
        let hidden = text
            .iter_mut()
            .filter(|job| shape == "23.02" && job.state != Some(Completed) && job.id != "8");
        hidden.for_each(|job| job.exit_code = None);
        assert_eq!((json.len(), json), (11, text), "{shape}");
    }
}

#[test]
fn json_with_steps_and_typed_gpus_has_one_job() {
    for (release, billing) in [("24.11", 80), ("26.05", 81)] {
        let found: Vec<_> = jobs(release, "sacct-steps.json")
            .iter()
            .map(|job| (job.billing, job.gpus, job.elapsed_seconds))
            .collect();
        assert_eq!(found, [(billing, 2, Some(6))]);
    }
}

#[test]
fn the_json_of_22_05_gives_the_charges_of_its_text() {
    let charge = |job: &Job| {
        (
            job.id.clone(),
            job.account.clone(),
            job.state,
            [job.submit, job.start, job.end],
            job.elapsed_seconds,
            job.billing,
            job.size,
        )
    };
    let text: Vec<_> = jobs("samples", "sacct-epoch.txt").iter().map(charge).collect();
    let json = jobs("22.05", "sacct-steps.json");
    assert_eq!(
        json.iter().map(|job| &*job.id).collect::<Vec<_>>(),
        ["161", "3", "8", "18+0", "18+1", "161"]
    );
    json.iter().for_each(|job| assert!(text.contains(&charge(job)), "{job:?}"));
    assert_eq!((json[1].state, &json[1].exit_code), (Some(Failed), &None));
}

#[test]
fn a_run_that_ended_in_an_expedited_requeue_is_closed() {
    let job = read(export(NAME_LAST, &["a"]).replace("COMPLETED", "EXPEDITING")).clean().remove(0);
    assert!(is_intact(&job));
    assert_eq!(job.state, Some(Requeued));
}

#[test]
fn settings_tell_the_release() {
    for release in RELEASES {
        let settings = scontrol::settings(&captured(release, "scontrol-config")).unwrap();
        assert_eq!(Sbatch::of(&settings).release.unwrap().to_string(), release);
        assert_eq!((&*settings["ClusterName"], &*settings["PriorityFlags"]), ("lab", "MAX_TRES"));
        assert_eq!((settings.get("AuthInfo"), settings.get("Prolog")), (None, None));
    }
}

#[test]
fn nodes_have_their_sizes_and_states() {
    for release in RELEASES {
        let nodes = scontrol::nodes(&captured(release, "scontrol-nodes")).unwrap();
        let [.., down, gpu] = &nodes[..] else { panic!("{release}: {nodes:?}") };
        assert_eq!((nodes.len(), down.is_up, down.reason.as_deref()), (6, false, Some("bad fan")));
        assert_eq!((gpu.is_up, gpu.cpus, gpu.gpus, gpu.memory_mib), (true, 64, 4, 262_144));
        assert_eq!(gpu.partitions, ["gpu"]);
        assert_eq!(nodes.iter().map(|node| node.cpus_in_use).sum::<i64>(), 2, "{release}");
    }
}

#[test]
fn partitions_and_reservations_have_their_limits() {
    for release in RELEASES {
        let settings = scontrol::settings(&captured(release, "scontrol-config")).unwrap();
        let all =
            scontrol::partitions(&captured(release, "scontrol-partitions"), &settings).unwrap();
        let found: Vec<_> =
            all.iter().map(|partition| (&*partition.name, partition.is_default)).collect();
        assert_eq!(found, [("cpu", true), ("overtime", false), ("gpu", false)]);
        assert_eq!((all[0].default_time_minutes, all[0].max_time_minutes), (Some(30), Some(2880)));

        let course =
            scontrol::reservations(&captured(release, "scontrol-reservations")).unwrap().remove(0);
        assert_eq!(
            (&*course.name, course.node_count, &*course.properties["Accounts"]),
            ("course", 1, "astro")
        );
        assert_eq!((course.ends_at - course.starts_at).num_minutes(), 60);
    }
}

#[test]
fn each_export_of_accounts_gives_the_same_tree() {
    for release in RELEASES {
        for name in ["sacctmgr-export", "sacctmgr-tree", "sacctmgr-dump"] {
            let found = sacctmgr::read(captured(release, name).as_bytes(), None).unwrap();
            let tree: Vec<_> = found
                .accounts
                .iter()
                .map(|account| (&*account.name, account.parent.as_deref()))
                .collect();
            assert_eq!(
                tree,
                [("root", None), ("science", Some("root")), ("astro", Some("science"))],
                "{release}: {name}"
            );
            let users: Vec<_> =
                found.user_associations.iter().map(|row| (&*row.user, &*row.account)).collect();
            assert_eq!(users, [("root", "root"), ("lab_ada", "astro")]);
            assert_eq!(
                (found.accounts[2].grp_tres_mins["billing"], &*found.clusters[0]),
                (60_000, "lab")
            );
            assert_eq!(found.bad_lines, [], "{release}: {name}");
        }
    }
}

#[test]
fn associations_qos_and_shares_have_their_values() {
    for release in RELEASES {
        let users = captured(release, "sacctmgr-users");
        let all =
            limits::associations(&captured(release, "sacctmgr-associations"), &users).unwrap();
        let [.., astro, ada] = &all[..] else { panic!("{release}: {all:?}") };
        assert_eq!(
            (astro.parent.as_deref(), &*astro.properties["GrpTRESMins"]),
            (Some("science"), "billing=60000")
        );
        assert_eq!(
            (ada.user.as_deref(), ada.is_default, &*ada.properties["QOS"]),
            (Some("lab_ada"), true, "high,normal")
        );

        let qos = limits::qos(&captured(release, "sacctmgr-qos")).unwrap();
        let high = &qos.iter().find(|qos| qos.name == "high").unwrap().properties;
        assert_eq!(
            ["UsageFactor", "MaxWall", "MaxTRESPU"].map(|key| &*high[key]),
            ["2.000000", "02:00:00", "cpu=64"]
        );

        let share = sshare::parse(&captured(release, "sshare")).unwrap().pop().unwrap();
        assert_eq!(
            (&*share.account, share.user.as_deref(), share.fair_share),
            ("astro", Some("lab_ada"), Some(0.5))
        );
    }
}
