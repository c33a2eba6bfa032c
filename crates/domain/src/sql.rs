//! Lets sqlx read `text_enum!` enums from text columns.

use sqlx::error::BoxDynError;
use sqlx::postgres::{PgHasArrayType, PgTypeInfo, PgValueRef};
use sqlx::{Decode, Postgres, Type};

macro_rules! text_column {
    ($($name:ty),+) => {$(
        impl Type<Postgres> for $name {
            fn type_info() -> PgTypeInfo {
                <str as Type<Postgres>>::type_info()
            }
        }

        impl PgHasArrayType for $name {
            fn array_type_info() -> PgTypeInfo {
                <&str as PgHasArrayType>::array_type_info()
            }
        }

        impl Decode<'_, Postgres> for $name {
            fn decode(value: PgValueRef<'_>) -> Result<Self, BoxDynError> {
                Ok(<&str as Decode<Postgres>>::decode(value)?.parse()?)
            }
        }
    )+};
}

text_column!(
    crate::EntryKind,
    crate::JobState,
    crate::RefusalCause,
    crate::Resource,
    crate::Role,
    crate::Standing,
    crate::request::RequestKind,
    crate::request::RequestState,
    crate::reservation::BlockStage,
    crate::reservation::ReservationState,
    crate::scheduler::Mode
);
