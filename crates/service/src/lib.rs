//! Every use case of Purser, by feature. Pages, routes and commands call these and nothing below them.

pub use purser_accounts as accounts;
pub use purser_desk as tickets;
pub use purser_integrations::{ondemand, unix_groups, webhooks};
pub use purser_ledger::{
    clusters, ledger, members, organisations, projects, queries, rules, storage,
};
pub use purser_office::{
    alerts, audit, background, billing, events, import, mail_delivery, names, operations, outputs,
    privacy, reporting, requests, search, setup, staff,
};
pub use purser_planning::{estimates, job_groups, lab, machine, reservations, status, why};
pub use purser_platform::{
    Actor, Clock, Error, PoolSizes, Portal, Power, Result, branding, days, journal, local_time,
    mail, notices, own_case, paging, paths, request_id, rules as rules_in_force, schema, secrets,
    settings, tasks, turns, upload, vault,
};
pub use purser_rules as policy;
