//! The islands that every page loads.

use purser_app as _;

fn main() {
    leptos::mount::hydrate_islands();
}
