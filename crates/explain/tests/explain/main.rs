mod history;
mod lab;
mod pastes;
mod properties;
mod reasons;
mod rejections;
mod sbatch;
mod scripts;
