//! What `Blas` does around the kernels: series of sizes, empty sizes, views and refusals.

use ascend_tune::blas::{Blas, MatVec, Product, RankUpdate, Strided, Triangle, TriangularMatVec};
use ascend_tune::{Buffer, Config, Device, Dtype, Kernel, Workbench, WorkbenchError};

type Borrowing<'a> = Blas<&'a mut Workbench>;

fn upload(blas: &mut Borrowing, values: &[f32]) -> Buffer {
    let session = blas.session().unwrap();
    let buffer = session.alloc(Dtype::Fp32, values.len() as u64).unwrap();
    session.upload(buffer, values).unwrap();
    buffer
}

fn download(blas: &mut Borrowing, buffer: Buffer) -> Vec<f32> {
    blas.session().unwrap().download(buffer).unwrap()
}

#[test]
fn calls_keep_to_blas_around_the_kernels() {
    // They share one worker, and each frees what it held.
    let mut bench = crate::workbench("910b");
    for check in
        [a_series_has_one_configuration, empty_sizes_do_what_blas_does, misuse_is_refused_and_changes_nothing]
    {
        check(&mut Blas::new(&mut bench));
    }
}

/// The trailing blocks of one matrix, whose starts are on no boundary. Small integers make every sum exact.
fn a_series_has_one_configuration(blas: &mut Borrowing) {
    const SIDE: usize = 24;
    let values: Vec<f32> = (0..SIDE * SIDE).map(|at| (at * 7 % 11) as f32 - 5.0).collect();
    let (matrix, result) = (upload(blas, &values), upload(blas, &[0.0; SIDE * SIDE]));
    let mut modelled_us = 0.0;
    // The largest is not first, so workspaces must grow.
    for size in [7, 24, 17, 1] {
        let start = (SIDE - size) * (SIDE + 1);
        let block = matrix.slice(start as u64, (SIDE * SIDE - start) as u64).unwrap();
        let at = |row: usize, column: usize| values[start + row * SIDE + column];
        let square: Vec<f32> =
            (0..size * size).map(|to| (0..size).map(|k| at(to / size, k) * at(k, to % size)).sum()).collect();
        let (n, side) = (size as u64, SIDE as u64);
        let mut product = Product::new(n, n, n);
        (product.lda, product.ldb, product.tuned_for) = (Some(side), Some(side), Some([side; 3]));
        for multiply in [Blas::sgemm, Blas::sgemm_cube] {
            blas.session().unwrap().upload(result, &[f32::NAN; SIDE * SIDE]).unwrap();
            multiply(blas, &product, block, block, result).unwrap();
            assert_eq!(download(blas, result)[..size * size], square);
        }
        let mut by_first_row = MatVec::new(n, n);
        (by_first_row.trans, by_first_row.lda, by_first_row.tuned_for) = (true, Some(side), Some([side; 2]));
        blas.session().unwrap().upload(result, &[f32::NAN; SIDE * SIDE]).unwrap();
        blas.sgemv(&by_first_row, block, block, result).unwrap();
        assert_eq!(download(blas, result)[..size], square[..size]);
        assert!(blas.modelled_us() > std::mem::replace(&mut modelled_us, blas.modelled_us()));
    }
    let is_ascend = blas.workbench().device().is_ascend();
    let mut kernels: Vec<&str> = blas.choices().iter().map(|choice| choice.kernel().name()).collect();
    // On Hopper, views that TMA cannot take have a second.
    kernels.retain(|name| is_ascend || *name != "sgemm");
    assert_eq!(kernels, ["sgemm", "sgemm_cube", "sgemv"][usize::from(!is_ascend)..]);
}

fn empty_sizes_do_what_blas_does(blas: &mut Borrowing) {
    let (empty, c) = (upload(blas, &[]), upload(blas, &[1.0, 2.0, 3.0, 4.0]));
    let mut no_terms = MatVec::new(4, 0);
    no_terms.beta = 5.0;
    blas.sgemv(&no_terms, empty, empty, c).unwrap();
    blas.strmv(&TriangularMatVec::new(Triangle::Lower, 0), empty, empty).unwrap();
    blas.sgemm_batched(&Product::new(2, 2, 2), empty, empty, c, &[]).unwrap();
    blas.cgemm_strided_batched(
        &Product::new(1, 1, 1),
        empty,
        empty,
        c,
        Strided { count: 0, strides: [1; 3] },
    )
    .unwrap();
    assert!(blas.choices().is_empty());
    let mut update = RankUpdate::new(Triangle::Upper, 2, 0);
    update.beta = -2.0;
    blas.ssyrk(&update, empty, c).unwrap();
    assert_eq!(download(blas, c), [-2.0, -4.0, 3.0, -8.0]);
}

fn misuse_is_refused_and_changes_nothing(blas: &mut Borrowing) {
    let (a, c) = (upload(blas, &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]), upload(blas, &[0.0; 8]));
    let (square, strided) = (Product::new(2, 2, 2), |count, strides| Strided { count, strides });
    let (mut still, mut narrow, mut side_by_side) = (MatVec::new(2, 2), MatVec::new(2, 2), square);
    (still.incy, narrow.lda, side_by_side.ldc) = (0, Some(1), Some(4));
    let refusals: [(Result<(), WorkbenchError>, &str); 11] = [
        (blas.sgemv(&still, a, a, c), "incy is 0"),
        (blas.sgemv(&narrow, a, a, c), "leading dimension"),
        (blas.hgemv(&MatVec::new(2, 2), a, a, c), "`a` needs 4 elements of fp16"),
        (blas.cgemv(&MatVec::new(2, 3), a, a, c), "`a` needs 12 elements"),
        (blas.sgemm(&Product::new(u64::MAX, 2, 0), a, a, c), "the result needs at least"),
        (blas.sgemm_batched(&square, a, a, c, &[[0, 0, 0], [0, 5, 4]]), "item 1 of `b` needs 9"),
        (blas.sgemm_batched(&square, a, a, c, &[[u64::MAX, 0, 0]]), "item 0 of `a`"),
        (blas.sgemm_batched(&square, a, a, c, &[[0, 0, 3], [0, 0, 0]]), "items 1 and 0 of `c` overlap"),
        (blas.sgemm_strided_batched(&square, a, a, c, strided(3, [2, 2, 4])), "`c` needs 12"),
        (blas.sgemm_strided_batched(&square, a, a, c, strided(u64::MAX, [0; 3])), "overlap"),
        (blas.sgemm_strided_batched(&side_by_side, a, a, c, strided(2, [4, 4, 1])), "overlap"),
    ];
    for (outcome, expected) in refusals {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(expected), "{expected}: {message}");
    }
    assert_eq!(download(blas, c), [0.0; 8]);
    blas.sgemm_strided_batched(&side_by_side, a, a, c, strided(2, [4, 0, 2])).unwrap();
    assert_eq!(download(blas, c), [7.0, 10.0, 23.0, 34.0, 15.0, 22.0, 31.0, 46.0]);
}

#[test]
fn a_dynamic_kernel_has_one_source_and_one_set_of_constants_for_all_sizes() {
    let (device, dynamic) =
        (Device::named("910B3").unwrap(), Config::from([("dynamic".to_owned(), true.into())]));
    for name in crate::routines().iter().map(String::as_str).chain(["gemm", "sgemm_cube"]) {
        let kernel = Kernel::open(name).unwrap();
        let case = |size: i64| {
            let shape =
                kernel.dims().map(|dim| (dim.to_owned(), if dim == "batch" { 3 } else { size })).collect();
            kernel.on(&device, &kernel.problem(None, &shape, &dynamic).unwrap()).unwrap()
        };
        let config = case(3008).with_defaults(&Config::new()).unwrap();
        let compiled_in = |size| {
            let file = case(size).instance(&config).unwrap().render().unwrap();
            let (source, launch) = file.split_once("import triton").unwrap().1.split_once("def run").unwrap();
            let is_constant = |word: &&str| {
                word.split_once('=').is_some_and(|(name, _)| source.contains(&format!(" {name}: tl.c")))
            };
            (source.to_owned(), launch.split([' ', ',', '\n']).filter(is_constant).collect::<String>())
        };
        assert!(!compiled_in(3008).1.is_empty());
        assert_eq!(compiled_in(3008), compiled_in(777), "{name}");
    }
}
