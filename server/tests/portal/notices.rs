//! Telling people what concerns them, in the portal and by mail.
