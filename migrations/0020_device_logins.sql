-- A program without a browser, such as `sproject login`, that waits for a person to let it in.
-- Its token is made only when it is collected, so that no secret is stored in the clear.
create table device_logins (
    -- Of the long code that only the program knows.
    hash           bytea primary key,
    -- Of the short code that the person types.
    user_code_hash bytea not null unique,
    name           text not null,
    address        text,
    created_at     timestamptz not null,
    expires_at     timestamptz not null,
    state          text not null default 'waiting'
        check (state in ('waiting', 'approved', 'refused')),
    user_id        integer references users,
    -- Whatever ends the user's sessions also ends an approval that has not been collected.
    sign_in_epoch  integer,
    constraint a_decision_has_its_user check ((state = 'waiting') = (user_id is null))
);
