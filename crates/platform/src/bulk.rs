//! Sends many rows in one statement: as arrays, or faster still in the binary format of `COPY`.

use sqlx::encode::IsNull;
use sqlx::postgres::PgArgumentBuffer;
use sqlx::{Encode, PgConnection, Postgres};

/// The signature, no flags and no extension.
const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const NULL_OR_END: i32 = -1;

pub struct Rows(PgArgumentBuffer);

impl Default for Rows {
    fn default() -> Self {
        let mut buffer = PgArgumentBuffer::default();
        buffer.extend_from_slice(HEADER);
        Self(buffer)
    }
}

impl Rows {
    /// Adds a row. Each field must have its column's exact type: PostgreSQL converts nothing here.
    pub fn add(&mut self, fields: &[&dyn Encode<'_, Postgres>]) -> sqlx::Result<()> {
        self.0.extend_from_slice(&(fields.len() as i16).to_be_bytes());
        for field in fields {
            self.0.extend_from_slice(&NULL_OR_END.to_be_bytes());
            let start = self.0.len();
            if let IsNull::No = field.encode_by_ref(&mut self.0).map_err(sqlx::Error::Encode)? {
                let length = (self.0.len() - start) as i32;
                self.0[start - 4..start].copy_from_slice(&length.to_be_bytes());
            }
        }
        Ok(())
    }

    /// Sends the rows to a statement that ends in `from stdin (format binary)`.
    pub async fn copy(mut self, db: &mut PgConnection, statement: &str) -> sqlx::Result<()> {
        self.0.extend_from_slice(&(NULL_OR_END as i16).to_be_bytes());
        let mut copy = db.copy_in_raw(statement).await?;
        copy.send(self.0.as_slice()).await?;
        copy.finish().await.map(drop)
    }
}

/// One field of many rows, as an array for `unnest`.
pub fn column<'a, R, T>(rows: &'a [R], field: impl Fn(&'a R) -> T) -> Vec<T> {
    rows.iter().map(field).collect()
}
