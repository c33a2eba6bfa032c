//! Describes `text_enum!` enums for the OpenAPI document.

/// Implements `JsonSchema` for enums made by [`text_enum!`].
#[macro_export]
macro_rules! text_schema {
    ($($name:ty),+) => {$(
        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).rsplit(':').next().unwrap_or_default().trim().into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": "string", "enum": Self::ALL })
            }
        }
    )+};
}

text_schema!(
    crate::EntryKind,
    crate::JobState,
    crate::RefusalCause,
    crate::Role,
    crate::Standing,
    crate::request::RequestKind,
    crate::request::RequestState,
    crate::reservation::BlockStage,
    crate::reservation::ReservationState,
    crate::run::Waiver,
    crate::scheduler::Mode,
    crate::weights::BillingRule
);
