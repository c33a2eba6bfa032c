//! The help desk.

mod drafts;
mod keys;

server_only! {
    mod articles;
    mod ask;
    mod beside;
    mod dashboard;
    mod incident;
    mod markdown;
    mod page;
    mod parts;
    mod queue;
    mod regroup;
    mod reply;
    mod settings;
    mod suggestions;
    mod thread;
    mod triage;
    mod upload;

    pub use ask::suggest;
    pub use suggestions::reading;

    pub fn routes() -> Vec<crate::web::Route> {
        crate::web::routes! {
            GET "/tickets" => queue::page,
            GET "/tickets/new" => ask::page,
            POST "/tickets/new" => ask::page,
            POST "/tickets" => ask::send,
            GET "/tickets/{id}" => page::page,
            POST "/tickets/{id}" => triage::change,
            POST "/tickets/{id}/messages" => reply::send,
            POST "/tickets/{id}/refunds" => beside::refund,
            POST "/tickets/{id}/merge" => regroup::merge,
            POST "/tickets/{id}/unmerge" => regroup::unmerge,
            POST "/tickets/{id}/split" => regroup::split,
            POST "/tickets/{id}/readers/remove" => regroup::remove_reader,
            GET "/attachments/{id}" => upload::download,
            POST "/desk/changes" => queue::change_all,
            POST "/desk/filters" => queue::save_filter,
            POST "/desk/filters/{id}/delete" => queue::delete_filter,
            GET "/desk/incidents/{id}" => incident::page,
            POST "/desk/replies" => incident::answer,
            GET "/desk/dashboard" => dashboard::page,
            GET "/desk/dashboard.csv" => dashboard::csv,
            GET "/desk/settings" => settings::page,
            POST "/desk/settings" => settings::save,
            POST "/desk/canned-replies" => settings::save_canned,
            POST "/desk/canned-replies/{id}/delete" => settings::delete_canned,
            GET "/articles" => articles::list,
            GET "/articles/new" => articles::new,
            POST "/articles" => articles::publish,
            GET "/articles/{id}" => articles::page,
            POST "/articles/{id}" => articles::rewrite,
        }
    }
}
