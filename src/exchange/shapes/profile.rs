//! The operators that an Ascend profile saw: msprof's `op_summary`, or the framework's `kernel_details`.

use std::collections::BTreeMap;

use super::{Cells, Entry, Listing};
use crate::device::Dtype;
use crate::exchange::sheet::{Row, Sheet, left_out_note, plain_name};
use crate::kernel::Kernel;

const INPUT_SHAPES: &str = "inputshapes";

/// Columns that a profile has even when it was taken without shapes.
const PROFILE_COLUMNS: [&str; 4] = ["acceleratorcore", "taskdurationus", "taskstarttimeus", "waittimeus"];

/// None if it is no profile.
pub(super) fn find(text: &str) -> Result<Option<Sheet>, String> {
    let is_known =
        |cell: &String| plain_name(cell) == INPUT_SHAPES || PROFILE_COLUMNS.contains(&&*plain_name(cell));
    match Sheet::find(text, |row| row.iter().any(is_known)) {
        Some(sheet) if sheet.column(&[INPUT_SHAPES]).is_some() => Ok(Some(sheet)),
        Some(sheet) if sheet.column(&["m", "n", "shape"]).is_none() => Err("this profile was taken without shapes. Profile again with \
            record_shapes=True and ProfilerLevel.Level1 in torch_npu.profiler, or with `msprof --task-time=l1`".to_owned()),
        _ => Ok(None),
    }
}

/// A kernel of dimensions m, n and k takes the matrix products. Any other takes the operators that bear its
/// name, at the shape of their first input.
pub(super) fn listing(sheet: Sheet, kernel: &Kernel, dtype: Option<Dtype>) -> Result<Listing, String> {
    let dims: Vec<String> = kernel.dims().map(plain_name).collect();
    let is_product = dims.len() == 3 && ["m", "n", "k"].iter().all(|dim| dims.iter().any(|own| own == dim));
    let columns = [
        &["optype", "type"][..],
        &[INPUT_SHAPES],
        &["inputformats"],
        &["inputdatatypes"],
        &["outputshapes"],
        &["outputformats"],
        &["outputdatatypes"],
    ]
    .map(|names| sheet.column(names));
    let (mut entries, mut passed_over) = (Vec::new(), BTreeMap::<&str, usize>::new());
    let mut shapeless = Vec::new();
    let takes_quantised = dtype.is_none_or(|dtype| dtype == Dtype::Int8)
        && kernel.variants().any(|variant| variant == "scale_rows");
    for row in &sheet.rows {
        let [kind, inputs, input_formats, dtypes, outputs, output_formats, output_dtypes] =
            columns.map(|column| column.map_or("", |column| Row::cell(row, column)));
        let (name, inputs) = (plain_name(kind), tensors(inputs, input_formats));
        let is_matmul = is_product && (name.contains("matmul") || name.contains("gemm"));
        let is_namesake = name.contains(&plain_name(kernel.name()));
        let cells = if is_matmul {
            product(&inputs, tensors(outputs, output_formats).first(), name.contains("grouped"))
        } else if is_namesake {
            inputs.first().and_then(|first| folded(first, kernel))
        } else {
            None
        };
        let Some(mut cells) = cells else {
            *passed_over.entry(kind).or_default() += 1;
            shapeless.extend((is_matmul || is_namesake).then(|| format!("line {} ({kind})", row.line)));
            continue;
        };
        cells.extend(dtypes.split(';').next().map(|dtype| ("dtype".to_owned(), dtype_name(dtype))));
        if is_matmul && dtypes.starts_with("INT8") && takes_quantised {
            cells.extend(dequantisation(&inputs, dtypes, output_dtypes));
        }
        entries.push(Entry { place: format!("line {} ({kind})", row.line), cells });
    }
    if sheet.rows.is_empty() {
        return Err("this profile has no rows".to_owned());
    }
    if entries.is_empty() {
        let kinds: Vec<&str> = passed_over.into_keys().take(12).collect();
        return Err(format!(
            "this profile has no {} with its shapes recorded, only: {}",
            if is_product {
                "matrix product".to_owned()
            } else {
                format!("operator named {}", kernel.name())
            },
            kinds.join(", ")
        ));
    }
    let others = passed_over.values().sum::<usize>() - shapeless.len();
    let mut notes = sheet.notes.clone();
    notes.extend(left_out_note(shapeless.into_iter(), "having no usable shapes"));
    notes.extend((others > 0).then(|| format!("left out as other operators: {others} row(s)")));
    Ok(Listing { entries, notes, is_profile: true })
}

/// A quantised product with a floating-point result has the weights' scales. A second such input is the tokens'.
fn dequantisation(inputs: &[Vec<i64>], dtypes: &str, output_dtypes: &str) -> Cells {
    let is_float = |written: &str| {
        dtype_name(written)
            .parse()
            .ok()
            .filter(|dtype| [Dtype::Fp16, Dtype::Bf16, Dtype::Fp32].contains(dtype))
    };
    let Some(out) = output_dtypes.split(';').next().and_then(is_float) else { return Cells::new() };
    let others = inputs.iter().zip(dtypes.split(';')).skip(2);
    let scales = others.filter(|(shape, dtype)| !shape.is_empty() && is_float(dtype).is_some()).count();
    let cells = [
        ("out", out.to_string()),
        ("scalecolumns", true.to_string()),
        ("scalerows", (scales > 1).to_string()),
    ];
    cells.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

fn dtype_name(written: &str) -> String {
    match written.trim().trim_start_matches("DT_") {
        "FLOAT" => "fp32".to_owned(),
        other => other.to_lowercase(),
    }
}

/// `16,32;32,8` as logical shapes. An empty slot or `N/A` is a tensor of no dimensions.
fn tensors(shapes: &str, formats: &str) -> Vec<Vec<i64>> {
    let formats = formats.split(';').chain(std::iter::repeat(""));
    let logical = |(shape, format): (&str, &str)| {
        let sizes: Option<Vec<i64>> =
            shape.split(',').map(|size| size.trim().parse().ok().filter(|size| *size >= 0)).collect();
        match sizes.unwrap_or_default().as_slice() {
            // Fractal blocks, column of blocks by column.
            [batch @ .., across, down, rows, columns] if format.contains("NZ") => {
                [batch, &[down.saturating_mul(*rows), across.saturating_mul(*columns)]].concat()
            }
            plain => plain.to_vec(),
        }
    };
    shapes.split(';').zip(formats).map(logical).collect()
}

fn count(sizes: &[i64]) -> i64 {
    sizes.iter().fold(1, |count, size| count.saturating_mul(*size))
}

/// A tensor's shape with its leading dimensions folded into the first, as a row kernel sees them.
pub(super) fn folded(shape: &[i64], kernel: &Kernel) -> Option<Cells> {
    let dims: Vec<String> = kernel.dims().map(plain_name).collect();
    let (folded, rest) =
        shape.split_at_checked((shape.len() + 1).checked_sub(dims.len()).filter(|n| *n > 0)?)?;
    let sizes = std::iter::once(count(folded)).chain(rest.iter().copied());
    Some(dims.iter().cloned().zip(sizes.map(|size| size.to_string())).collect())
}

/// A profile does not mark transposes: they are whatever makes the shapes agree, and none where any would.
fn product(inputs: &[Vec<i64>], output: Option<&Vec<i64>>, is_grouped: bool) -> Option<Cells> {
    let (a_batch, &[a_rows, a_columns]) = inputs.first()?.split_last_chunk()?;
    let (b_batch, &[b_rows, b_columns]) = inputs.get(1)?.split_last_chunk()?;
    let result = output.and_then(|output| output.last_chunk::<2>());
    let readings = [(false, false), (false, true), (true, false), (true, true)].map(|(trans_a, trans_b)| {
        let (m, k) = if trans_a { (a_columns, a_rows) } else { (a_rows, a_columns) };
        let (depth, n) = if trans_b { (b_columns, b_rows) } else { (b_rows, b_columns) };
        (k == depth).then_some((m, n, k, trans_a, trans_b))
    });
    let disagrees =
        |&(m, n, ..): &(i64, i64, i64, bool, bool)| result.is_some_and(|result| *result != [m, n]);
    let (m, n, k, trans_a, trans_b) = readings.into_iter().flatten().min_by_key(disagrees)?;
    let (batch, m) = match (count(a_batch), count(b_batch)) {
        // The groups share the rows in a way that is not recorded; take them as equal.
        (1, groups @ 1..) if is_grouped && !trans_a => (groups, (m - 1) / groups + 1),
        (stacked, 1) if !trans_a => (1, m.saturating_mul(stacked)),
        (of_a, of_b) => (of_a.max(of_b), m),
    };
    let sizes = [("batch", batch), ("m", m), ("n", n), ("k", k)].map(|(name, size)| (name, size.to_string()));
    let flags = [("trans_a", trans_a), ("trans_b", trans_b)].map(|(name, flag)| (name, flag.to_string()));
    Some(sizes.into_iter().chain(flags).map(|(name, value)| (name.to_owned(), value)).collect())
}
