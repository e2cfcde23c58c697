//! Bad input exits 2, with its cause and the nearest valid choice.

use crate::common::Sandbox;

#[test]
fn bad_arguments_name_the_cause_and_the_way_out() {
    let sandbox = Sandbox::new();
    for (line, expected) in [
        ("sweep gemn --device 910b", "did you mean `gemm`"),
        ("sweep gemm --device 910x", "unknown device `910x`: did you mean `910"),
        ("sweep gemm --device 910a", "no target for the 910A"),
        ("sweep gemm --device 910b --set BLOCK_MM=64", "did you mean `BLOCK_M`"),
        ("sweep gemm --device 910b --set auto_blockify=1", "no option, `auto_blockify`"),
        ("sweep gemm --device 910b --set num_warps=8", "applies only when `cuda`"),
        ("sweep gemm --device 910b --set BLOCK_M=0", "at least 1"),
        ("sweep gemm --device 910b --set BLOCK_M", "write NAME=VALUE"),
        ("sweep gemm --device 910b --set ORDER=diagnal", "did you mean `diagonal`"),
        ("sweep gemm --device 910b --set multibuffer=maybe", "Choices: true, false"),
        ("sweep gemm --device 910b --dtype fp64", "Choices: fp16, bf16, fp32, int8"),
        ("sweep gemm --device 910b --shape 0x64x64", "m is 0, and the least is 1"),
        ("sweep gemm --device 910b --shape -4x64x64", "m is -4"),
        ("sweep gemm --device 910b --shape 64x64", "k is missing"),
        ("sweep gemm --device 910b --shape m=1,n=1,kk=1", "did you mean `k`"),
        ("sweep gemm --device 910b --shape 99999999999999999999x1x1", "overflows 64 bits"),
        ("sweep gemm --device 910b --shape 4294967296x4294967296x4294967296", "overflow"),
        (
            "sweep gemm --device 910b --shape 200000x200000x200000",
            "has 64 GiB; m=100000,n=100000,k=100000 would do",
        ),
        ("sweep gemm --device 910b --shape 64x64x64,lda=32", "leading dimension"),
        ("sweep sgemm_cube --device 910b --shape 65536x65536x65536", "workspaces"),
        ("sweep gemm --device 910b --budget 0", "--budget"),
        ("sweep gemm --device 910b --time soon", "such as 60s"),
        ("sweep gemm --device 910b --python /no/such/python", "does not run as Python"),
    ] {
        let message = sandbox.fails(line, 2);
        assert!(message.contains(expected), "{line}: {message}");
    }
}

#[test]
fn a_broken_folder_names_the_file_and_the_place() {
    let sandbox = Sandbox::new();
    for (edit, expected) in [
        (("summary =", "sumary ="), "did you mean `summary`"),
        (("dims = [\"n\"]", "dims = [\"n\""), "kernel.toml: TOML parse error at line"),
        (("version = 1\nname", "version = 2\nname"), "upgrade ascend-tune"),
        (
            ("tiles = \"cdiv(n, BLOCK)\"\nprograms", "tiles = \"cdiv(n, BLOK)\"\nprograms"),
            "derived.tiles: unknown name `BLOK` (did you mean `BLOCK`",
        ),
        (("name = \"axpy\"", "name = \"a\\nimport os\""), "no valid name"),
        (("role = \"inout\"", "role = \"both\""), "role is one of in, out"),
        (("{{ dtype | tl }}", "{{ dtype | tl }"), "kernel.py.j2: line 11"),
        (("{{ dtype | tl }}", "{{ dtyp }}"), "kernel.py.j2: line 11"),
        (("def axpy(x, y, alpha", "def axpy(x, y, alpah"), "did you mean `alpha`"),
        (("def axpy(", "def saxpy("), "no function `axpy`"),
    ] {
        sandbox.copy_kernel("templates/axpy", "broken", &[edit]);
        let message = sandbox.fails("sweep ./broken --device 910b", 2);
        assert!(message.contains(expected), "{edit:?}: {message}");
    }
    std::fs::remove_file(sandbox.path("broken/kernel.py.j2")).unwrap();
    assert!(sandbox.fails("sweep ./broken --device 910b", 2).contains("kernel.py.j2: missing"));
}

#[test]
fn a_folder_saved_on_windows_is_the_same_kernel() {
    let sandbox = Sandbox::new();
    sandbox.copy_kernel("templates/axpy", "saved", &[]);
    for file in sandbox.path("saved").read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let text = std::fs::read_to_string(&file).unwrap();
        std::fs::write(file, format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
    }
    let open = |name: &str| ascend_tune::Kernel::open(name).unwrap().source_hash().to_owned();
    assert_eq!(open(sandbox.path("saved").to_str().unwrap()), open("axpy"));
}
