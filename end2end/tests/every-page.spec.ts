// The ledger's pages. Each other feature has its tour beside its tests.
import { button } from "../support/test";
import { firstRowOf, follow, menu, open, type Stop, tour } from "../support/tour";

const RECORDS: Stop[] = [
  ["allocations", menu("Allocations"), "Allocations"],
  ["allocation", follow("climate · CPU"), "climate · CPU"],
  ["statement", follow("Statement"), "climate · CPU"],
  ["jobs", follow("Jobs"), "Jobs"],
  ["job", (page) => page.getByRole("row", { name: /Completed/ }).getByRole("link").first().click(), /^Job \d+$/],
  ["projects", menu("Projects"), "Projects"],
  ["project", follow("climate"), "climate"],
  ["queue", menu("Queue"), "Queue"],
  ["refusals", (page) => menu("Help")(page).then(() => follow("Refused jobs")(page)), "Refused jobs"],
  ["refusal", firstRowOf("Refusals, newest first"), /was refused$/],
  ["plan", menu("Plan a job"), "Plan a job"],
  ["account", (page) => page.getByTitle("Your account").click(), "Your account"],
];

const TOURS: Record<string, Stop[]> = {
  member: [["home", menu("Home"), "Today"], ...RECORDS],
  manager: [
    ["home", menu("Home"), "The centre today"],
    ["new-allocation", follow("New allocation"), "New allocation"],
    ["new-allocation-errors", (page) => button(page, "Review the allocation").click(), "New allocation"],
    ...RECORDS,
    ["unbooked-project", open("/projects/comets"), "comets"],
    ["project-settings", follow("Settings"), "comets"],
    ["categories", (page) => menu("Allocations")(page).then(() => follow("Categories")(page)), "Categories"],
    ["class", (page) => menu("Allocations")(page).then(() => follow("hpc101 · CPU")(page)), "hpc101 · CPU"],
    ["credit", follow("Grant credit"), "hpc101 · CPU"],
    ["partitions", menu("Partitions"), "Partitions"],
    ["partition", follow("standard"), "standard on demo"],
    ["factors", (page) => menu("Partitions")(page).then(() => follow("Charge factors")(page)), "Charge factors"],
  ],
  admin: [
    ["people", menu("People"), "People"],
    ["person", follow("alpaca"), "alpaca"],
    ["run-as", (page) => button(page, "Run as alpaca").click(), "Today"],
    ["home", (page) => button(page, "Stop").click(), "The centre today"],
    ["journal", menu("Audit log"), "Audit log"],
    ["api-reference", open("/api-reference"), "API reference"],
    ["person-again", open("/people/bison"), "bison"],
    ["link", (page) => button(page, "Make a one-time sign-in link").click(), "Sign-in link"],
    ["sign-in", (page) => button(page, "Sign out").click(), "Sign in"],
  ],
};

for (const [role, stops] of Object.entries(TOURS)) tour(role, "pages", stops);
