use super::*;

fn read(bytes: impl AsRef<[u8]>) -> Result<Matrix, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    MatrixFile::open(file.path())
        .and_then(|file| file.only_finite().read())
        .map_err(|error| error.to_string())
}

fn market(rest: &str) -> String {
    format!("%%MatrixMarket matrix {rest}")
}

/// A `.npy` header for any type, also one that we do not write.
fn header(descr: &str, shape: &[u64]) -> Vec<u8> {
    let shape: String = shape.iter().map(|size| format!("{size},")).collect();
    let fields = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({shape})}}\n");
    [b"\x93NUMPY\x01\x00", &(fields.len() as u16).to_le_bytes()[..], fields.as_bytes()].concat()
}

#[test]
fn every_layout_and_symmetry_is_filled_in() {
    for (text, expected) in [
        ("array real general\n%\n2 2\n1\n2D0\n\n+3.\n.4e1", [1, 3, 2, 4]),
        ("array integer symmetric\n2 2\n1\n2\n3\n", [1, 2, 2, 3]),
        ("array real skew-symmetric\n2 2\n5\n", [0, -5, 5, 0]),
        ("coordinate pattern symmetric\n2 2 1\n1 2\n", [0, 1, 1, 0]),
        ("Coordinate REAL General\n2 2 3\n1 1 1\n1.0e+00\t1 2 % again\n2 1 7\n", [3, 0, 7, 0]),
    ] {
        assert_eq!(read(market(text)).unwrap().values, expected.map(|value| value as f32), "{text}");
    }
}

#[test]
fn marks_and_line_ends_change_neither_values_nor_line_numbers() {
    let saved = |text: String| {
        let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        [
            format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(),
            text.replace('\n', "\r").into_bytes(),
            utf16,
        ]
    };
    for bytes in saved(market("array real general\n% caf\u{e9}\n2 1\n1.5\n-2\n")) {
        assert_eq!(read(bytes).unwrap().values, [1.5, -2.0]);
    }
    for bytes in saved(market("array real general\n\n2 1\n1.5\nx\n")) {
        assert!(read(bytes).unwrap_err().contains("line 5: `x` is not a number"));
    }
}

#[test]
fn what_could_be_misread_is_refused_with_its_line() {
    for (text, cause) in [
        ("array real general\n2 2\n1 2\n3 4\n", "line 3: an array has one value on each line"),
        ("array real general\n2 1\n1,5\n2\n", "line 3: `1,5` is not a number; write decimals"),
        ("array real general\n2 1\n1\n", "ends after 1 of its 2"),
        ("array real general\n1 1\n1\n2\n", "line 4: there are more than the 1"),
        ("array real general\n1 2\n1\nnan\n", "line 4: the entry in row 1, column 2"),
        ("array real general\n1 1\n1e39\n", "too large for FP32"),
        ("array real general\n1 1\n1e-60\n", "too small for FP32"),
        ("array real general\n0 3\n", "empty"),
        ("array real\n1 1\n1\n", "line 1: the banner must have five words"),
        ("array real symmetric\n2 3\n", "line 2: a 2 x 3 matrix has no symmetry"),
        ("array complex general\n1 1\n1 0\n", "line 1: the matrix is complex"),
        ("coordinate real general\n2 2 1\n0 1 1\n", "line 3: row 0 is outside 1 to 2"),
        ("coordinate real symmetric\n2 2 2\n2 1 1\n1 2 1\n", "line 4: a symmetric file lists one triangle"),
        ("coordinate real skew-symmetric\n2 2 1\n1 1 1\n", "only zeros on its diagonal"),
        ("coordinate real general\n2000000000 2000000000 0\n", "needs 13.9 EiB"),
        ("coordinate real general\n1 99999999999999999999 0\n", "past the limit"),
    ] {
        let message = read(market(text)).unwrap_err();
        assert!(message.contains(cause), "{text}: {message}");
    }
}

#[test]
fn arrays_that_are_no_real_matrices_are_refused() {
    for (bytes, cause) in [
        (header("<f4", &[100_000, 100_000]), "cut short"),
        (header("<f4", &[1 << 40, 1 << 40]), "larger than any file"),
        (header("<f4", &[1, 1, 1]), "3 dimensions"),
        (header("<c8", &[1, 1]), "complex"),
        (header("|O", &[1, 1]), "astype(float)"),
        (b"PK\x03\x04".to_vec(), ".npz"),
        (b"1,2\n3,4\n".to_vec(), "neither .npy nor Matrix Market"),
        (Vec::new(), "neither .npy nor Matrix Market"),
    ] {
        let message = read(bytes).unwrap_err();
        assert!(message.contains(cause), "{cause}: {message}");
    }
}

#[test]
fn what_is_written_reads_back_exactly() {
    let folder = tempfile::tempdir().unwrap();
    let matrix = Matrix::from_fn(3, 2, |row, column| (row as f64 - 0.1) / (column as f64 + 3.0));
    for path in ["a.npy", "a.MTX"].map(|name| folder.path().join(name)) {
        matrix.write(&path).unwrap();
        assert_eq!(Matrix::read(&path).ok().as_ref(), Some(&matrix));
    }
}

#[test]
fn matrices_are_read_as_their_collections_ship_them() {
    let (matrix, right_side) =
        (market("coordinate real general\n2 2 1\n2 1 7\n"), market("array real general\n2 1\n1\n2\n"));
    let archive = |files: &[(&str, &String)]| {
        let mut builder = tar::Builder::new(Vec::new());
        for (name, text) in files {
            let mut header = tar::Header::new_gnu();
            header.set_size(text.len() as u64);
            builder.append_data(&mut header, name, text.as_bytes()).unwrap();
        }
        crate::file::tests::gzipped(&builder.into_inner().unwrap())
    };
    let suite_sparse =
        archive(&[("west/west_b.mtx", &right_side), ("west/west.mtx", &matrix), ("west/README", &matrix)]);
    for packed in [crate::file::tests::gzipped(matrix.as_bytes()), suite_sparse] {
        assert_eq!(read(packed).unwrap().values, [0.0, 0.0, 7.0, 0.0]);
    }
    assert!(read(archive(&[("west/west_b.mtx", &right_side)])).unwrap_err().contains("unpack it"));
}

#[test]
fn a_header_cannot_promise_more_than_its_file_holds() {
    assert!(
        read(market("array real general\n40000 40000\n1\n")).unwrap_err().contains("too few for the entries")
    );
}

#[test]
fn no_mutation_of_a_matrix_causes_a_panic() {
    let array = [header("<f4", &[2, 2]), vec![0; 16]].concat();
    let texts = [
        "coordinate real symmetric\n% note\n3 3 2\n1 1 1.5\n3 2 -2e1\n",
        "array real skew-symmetric\n3 3\n1\n2\n3\n",
    ];
    for valid in texts.map(|text| market(text).into_bytes()).into_iter().chain([array]) {
        let file = tempfile::NamedTempFile::new().unwrap();
        crate::mutation::survives(&valid, |bytes| {
            std::fs::write(&file, bytes).unwrap();
            MatrixFile::open(file.path()).and_then(|file| file.for_each(|_, _, _| ())).is_ok()
        });
    }
}
