//! A calculator beside the request form that prices a number of equal jobs as the ledger would.

use leptos::prelude::*;
use purser_domain::amount::parse_thousandths;
use purser_domain::duration::parse_typed_limit;
use purser_domain::plan::Hardware;
use purser_domain::price::{Allotment, MAX_BILLING, MAX_TIME_LIMIT_MINUTES, PricedJob};
use purser_domain::weights::{Size, Weights};
use purser_domain::{Minutes, Rate, Resource, Units};
use serde::{Deserialize, Serialize};
use wasm_bindgen::JsCast;

use crate::ui::control::{Control, Kind};

/// A partition, and the form's field that its hours go into.
#[derive(Clone, Serialize, Deserialize)]
pub struct Offer {
    pub name: String,
    pub resource: Resource,
    pub weights: Weights,
    /// The size of one of its nodes, where that is known.
    pub hardware: Option<Hardware>,
    /// By the least number of nodes, in rising order.
    pub rates: Vec<(i64, Rate)>,
    pub units: Units,
    pub field: String,
}

/// Each field's name, label, and default values for a CPU and for a GPU partition.
const FIELDS: [(&str, &str, [&str; 2]); 5] = [
    ("jobs", "Jobs", ["100", "100"]),
    ("time", "Hours each", ["12", "12"]),
    ("cores", "Cores each", ["64", "1"]),
    ("memory", "GiB each", ["0", "0"]),
    ("gpus", "GPUs each", ["0", "1"]),
];

/// The cost of all the jobs, rounded up to whole units. `None` if a field cannot be read.
fn cost(offer: &Offer, [jobs, time, cores, memory, gpus]: [&str; 5]) -> Option<Minutes> {
    let thousandths =
        |text: &str| if text.trim().is_empty() { Some(0) } else { parse_thousandths(text).ok() };
    let count = |text| {
        thousandths(text)
            .filter(|number| number % 1000 == 0 && number / 1000 <= MAX_BILLING)
            .map(|number| number / 1000)
    };
    let memory_mib = thousandths(memory)?.checked_mul(1024)? / 1000;
    let (cpus, gpus) = (count(cores)?, count(gpus)?);
    let parts = offer.hardware.into_iter().flat_map(|hardware| {
        [
            (cpus, hardware.cores_per_node),
            (gpus, hardware.gpus_per_node),
            (memory_mib, hardware.memory_gib_per_node * 1024),
        ]
    });
    let nodes = parts
        .filter_map(|(asked, each)| Some((asked - 1).checked_div(each)? + 1))
        .fold(1, i64::max);
    let size = Size { cpus, memory_mib, gpus, nodes };
    let allotment =
        Allotment::of_size(offer.weights.billing(size).min(MAX_BILLING), size, &Default::default());
    let rate = offer.rates.iter().rfind(|rate| rate.0 <= nodes)?.1.clone();
    let parts = rate.parts;
    let minutes =
        parse_typed_limit(time).ok().filter(|minutes| *minutes <= MAX_TIME_LIMIT_MINUTES)?;
    let one = PricedJob { rate, allotment }.hold(minutes);
    let all = one.0.checked_mul(count(jobs)?).filter(|total| *total < Minutes::MAX.0)?;
    Some(Minutes((all + parts - 1) / parts * parts))
}

fn add_to(offer: &Offer, amount: Minutes) -> Option<()> {
    let (field, unit) = (&offer.field, offer.units.of(offer.resource));
    let input: web_sys::HtmlInputElement = document().get_element_by_id(field)?.dyn_into().ok()?;
    let before = unit.parse(&input.value()).unwrap_or_default();
    input.set_value(&unit.typed(before + amount));
    input.focus().ok()
}

#[island]
pub fn Calculator(offers: Vec<Offer>) -> impl IntoView {
    let options = Kind::Select(
        offers
            .iter()
            .enumerate()
            .map(|(index, offer)| (index.to_string(), offer.name.clone()))
            .collect(),
    );
    let is_of_gpus = offers.first().is_some_and(|offer| offer.resource == Resource::Gpu);
    let fields = FIELDS.map(|(name, label, first)| (name, label, first[usize::from(is_of_gpus)]));
    let (chosen, typed) = (RwSignal::new(0), RwSignal::new(fields.map(|field| field.2.to_owned())));
    let answer = Signal::derive(move || {
        let offer: &Offer = offers.get(chosen.get())?;
        Some((
            offer.clone(),
            typed.with(|texts| cost(offer, texts.each_ref().map(String::as_str)))?,
        ))
    });
    let on_input = move |event| {
        let (name, value) = (
            event_target::<web_sys::Element>(&event).get_attribute("name"),
            event_target_value(&event),
        );
        match FIELDS.iter().position(|field| Some(field.0) == name.as_deref()) {
            Some(index) => typed.update(|texts| texts[index] = value),
            None => chosen.set(value.parse().unwrap_or(0)),
        }
    };
    let control = |name: &'static str, label: &str, kind, value: &str| {
        let (id, label, value) = (format!("calculator-{name}"), label.to_owned(), value.to_owned());
        view! { <Control id name label hint=None kind value error={None::<String>} /> }
    };
    let text = move || match answer.get() {
        Some((offer, amount)) => offer.units.of(offer.resource).named(amount, offer.resource),
        None => "Enter whole numbers of jobs, cores and GPUs, and hours such as 1.5".to_owned(),
    };
    let add = move |_| _ = answer.get().and_then(|(offer, amount)| add_to(&offer, amount));
    view! {
        <div class="form" on:input=on_input>
            {control("partition", "Partition", options, "0")}
            <div class="row">{fields.map(|(name, label, value)| control(name, label, Kind::Number, value))}</div>
            <div class="toolbar">
                <output class="lead">{text}</output>
                <button type="button" on:click=add>"Add to the request"</button>
            </div>
        </div>
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_and_the_partitions_factor_count() {
        let weights =
            Weights::parse("CPU=1,Mem=0.25G", purser_domain::weights::BillingRule::MaxTres)
                .unwrap();
        let offer = Offer {
            name: String::new(),
            resource: Resource::Cpu,
            weights,
            hardware: None,
            rates: vec![(
                0,
                Rate::billing(
                    Resource::Cpu,
                    purser_domain::Factors {
                        partition: purser_domain::Factor(2000),
                        qos: purser_domain::Factor::ONE,
                    },
                ),
            )],
            units: Units::default(),
            field: String::new(),
        };
        assert_eq!(
            cost(&offer, ["1,000", "1.5", "4", "64", ""]),
            Some(Minutes::from_hours(48_000))
        );
        assert_eq!(cost(&offer, ["many", "1", "4", "", ""]), None);
    }
}
