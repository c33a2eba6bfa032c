mod history;
mod lab;
mod pastes;
mod properties;
mod rejections;
mod scripts;
