#[macro_use]
mod text_enum;
mod resource;
mod state;
pub use resource::Resource;
pub use state::JobState;
pub use text_enum::UnknownWord;
