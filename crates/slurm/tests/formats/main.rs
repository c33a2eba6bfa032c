mod associations;
mod damage;
mod fixtures;
mod forms;
mod free_text;
mod properties;
mod support;
mod values;
