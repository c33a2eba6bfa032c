-- Signing on through an identity provider, and second factors.

-- Verified: an admin entered it, a provider vouched for it, or a link sent to it was followed.
alter table users add email text, add email_verified boolean not null default false;
