//! Signing in, and what admins manage.
