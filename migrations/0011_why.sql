-- A centre's own additions to the explainer's catalogue.

create table site_rules (
    id      integer generated always as identity primary key,
    cause   text not null,
    -- Without one, `fix` is advice for every finding of the cause.
    phrase  text,
    message text,
    fix     text not null,
    constraint site_rule_is_known unique nulls not distinct (cause, phrase, fix)
);
