//! The islands that a page loads only if it has one of them.

use purser_app as _;

fn main() {
    leptos::mount::hydrate_islands();
}
