//! One fully connected layer. Its weights are a row of biases, and then a row for each input.

/// Sums in this many lanes, which lets the compiler use vector instructions.
const LANES: usize = 8;

pub(super) const fn weight_count(inputs: usize, outputs: usize) -> usize {
    (inputs + 1) * outputs
}

fn add_scaled<const N: usize>(sums: &mut [f32; N], factor: f32, values: &[f32; N]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}

fn dot<const N: usize>(one: &[f32; N], other: &[f32; N]) -> f32 {
    const { assert!(N.is_multiple_of(LANES)) };
    let mut sums = [0.0; LANES];
    for (one, other) in one.as_chunks::<LANES>().0.iter().zip(other.as_chunks::<LANES>().0) {
        (0..LANES).for_each(|lane| sums[lane] += one[lane] * other[lane]);
    }
    sums.iter().sum()
}

pub(super) fn forward<const OUTPUTS: usize>(weights: &[f32], inputs: &[f32]) -> [f32; OUTPUTS] {
    let rows = weights.as_chunks::<OUTPUTS>().0;
    let mut outputs = rows[0];
    for (row, &input) in rows[1..].iter().zip(inputs).filter(|pair| *pair.1 != 0.0) {
        add_scaled(&mut outputs, input, row);
    }
    outputs
}

/// Adds to the gradient of the weights, given the gradient of the outputs.
pub(super) fn add_gradient<const OUTPUTS: usize>(
    gradient: &mut [f32],
    inputs: &[f32],
    of_outputs: &[f32; OUTPUTS],
) {
    let rows = gradient.as_chunks_mut::<OUTPUTS>().0;
    for (row, &input) in rows.iter_mut().zip([1.0].iter().chain(inputs)) {
        if input != 0.0 {
            add_scaled(row, input, of_outputs);
        }
    }
}

/// The gradient of the layer before, whose outputs were rectified.
pub(super) fn backward<const INPUTS: usize, const OUTPUTS: usize>(
    weights: &[f32],
    inputs: &[f32; INPUTS],
    of_outputs: &[f32; OUTPUTS],
) -> [f32; INPUTS] {
    let rows = &weights.as_chunks::<OUTPUTS>().0[1..];
    std::array::from_fn(|index| match inputs[index] {
        0.0 => 0.0,
        _ => dot(&rows[index], of_outputs),
    })
}
