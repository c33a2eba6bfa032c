//! Stores each session under a hash of its id, so that reading the database or a backup signs
//! nobody in.

use async_trait::async_trait;
use sha2::{Digest, Sha256};
use tower_sessions::SessionStore;
use tower_sessions::session::{Id, Record};
use tower_sessions::session_store::Result;
use tower_sessions_sqlx_store::PostgresStore;

#[derive(Clone, Debug)]
pub struct Hashed(pub PostgresStore);

fn hashed(id: &Id) -> Id {
    let digest = Sha256::digest(id.0.to_le_bytes());
    Id(i128::from_le_bytes(std::array::from_fn(|index| digest[index])))
}

#[async_trait]
impl SessionStore for Hashed {
    /// Ids of 128 random bits do not collide.
    async fn create(&self, record: &mut Record) -> Result<()> {
        self.save(record).await
    }

    async fn save(&self, record: &Record) -> Result<()> {
        self.0.save(&Record { id: hashed(&record.id), ..record.clone() }).await
    }

    async fn load(&self, id: &Id) -> Result<Option<Record>> {
        Ok(self.0.load(&hashed(id)).await?.map(|record| Record { id: *id, ..record }))
    }

    async fn delete(&self, id: &Id) -> Result<()> {
        self.0.delete(&hashed(id)).await
    }
}
