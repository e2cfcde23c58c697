use super::*;

/// Each problem as `describe` gives it, with its weight.
fn read(kernel: &str, text: &str, dtype: Option<Dtype>) -> Result<Vec<String>, String> {
    let kernel = Kernel::open(kernel).unwrap();
    let shapes = Reader { kernel: &kernel, dtype, variant: &Config::new() }.read(text)?;
    Ok(shapes
        .problems
        .iter()
        .map(|(problem, weight)| format!("{} x{weight}", kernel.describe(problem)))
        .collect())
}

#[test]
fn every_way_of_saving_a_list_gives_the_same_workload() {
    for text in [
        "m,n,k\n4096,16,64\n8,16,32\n8,16,32\n",
        "Our layers\n\nlayer;K;M;N;Calls\nqkv;64;4.096;16;1\nout;32;8;16;2\nunused;1;1;1;0\n",
        "shape\tcount\n4096x16x64\t1\n(8, 16, 32)\t2\n",
        "4096x16x64 # the first\nm=8,n=16,k=32\n8 16 32\n",
        r#"[[4096, 16, 64], "8x16x32", {"M": 8, "N": "16", "K": 32.0}]"#,
        r#"{"model": "x", "shapes": {"attention": [4096, 16, 64], "out": {"shape": [8, 16, 32], "count": 2}}}"#,
        r#"{"m": [4096, 8], "n": [16, 16], "k": [64, 32], "weight": [1, 2]}"#,
        r#"{"m": {"0": 4096, "1": 8}, "n": {"0": 16, "1": 16}, "k": {"0": 64, "1": 32}, "count": {"0": 1, "1": 2}}"#,
        "{\"shape\": {\"m\": 4096, \"n\": 16, \"k\": 64}}\n{\"m\": 8, \"n\": 16, \"k\": 32, \"count\": 2}\n",
        "# m k n\n4096 64 16\n8 32 16\n8.000000e+00 3.200000e+01 1.600000e+01\n",
        "#,m,n,k,count\n1,4096,16,64,1\n2,8,16,32,2\n",
        r#"{"columns": ["m", "k", "n", "count"], "index": [0, 1], "data": [[4096, 64, 16, 1], [8, 32, 16, 2]]}"#,
        r#"{"shapes": [[4096, 16, 64], [8, 16, 32]], "counts": [1, 2]}"#,
        "- [4096, 16, 64]\n- {m: 8, n: 16, k: 32, count: 2}\n",
        "add:\n  shapes:\n  - [1, 2, 3]\nmm:\n  shapes:\n    - [1, 4096, 64, 16]\n    - [8, 32, 16]\n    - [8, 32, 16]\n  shape_desc: (B), M, K, N\n",
    ] {
        let expected = ["gemm fp16 m=4096,n=16,k=64 x1", "gemm fp16 m=8,n=16,k=32 x2"];
        assert_eq!(read("gemm", text, None).as_deref(), Ok(&expected.map(String::from)[..]), "{text}");
    }
}

#[test]
fn columns_choose_batch_transposes_and_type_unless_the_command_line_does() {
    let text = "B,M,N,K,transA,trans_b,dtype\n4,8,16,32,N,T,torch.bfloat16\n";
    assert_eq!(read("gemm", text, None).unwrap(), ["gemm bf16 m=8,n=16,k=32,batch=4 trans_b=true x1"]);
    assert!(read("gemm", text, Some(Dtype::Fp32)).unwrap()[0].starts_with("gemm fp32"));
}

#[test]
fn a_slip_in_a_list_is_named_with_its_line() {
    for (text, expected) in [
        ("m,n,k\n1,2,3\n\n1,two,3\n", "line 4: n is `two`"),
        ("m,n,k\n0,2,3\n", "line 2: bad shape"),
        ("m,n,k\n4,096,2,3\n", "line 2 has 4 cells"),
        ("m,n,depth\n1,2,3\n", "no column k"),
        ("m,n,k\n", "no shape"),
        ("[[1, 2]]", "shape 1: bad shape"),
        ("[{\"m\": 1, \"n\": 2, \"k\": 3}, {\"rows\": 1}]", "shape 2"),
        ("m,n,k,count\n1,2,3,-1\n", "from 0 up"),
        ("m;n;k;count\n1;2;3;1.200\n", "could be 1.2 or 1200"),
        ("m;n;k;weight\n1;2;3;1,200\n", "could be 1.2 or 1200"),
        ("m;n;k\n4.000;2;3\n", "could be 4 or 4000"),
        ("m,n,k,note\n1,2,3,\"big\n4,5,6,x\n", "line 2: a quote is not closed"),
        (r#"{"m": [1, 16, 128], "n": [4096, 11008], "k": [4096]}"#, "no columns of one table"),
        (r#"{"m": 1, "n": [1, 128], "k": [4]}"#, "no columns of one table"),
        (r#"{"shapes": [[1, 2, 3]], "counts": [1, 2]}"#, "2 entries for 1 shapes"),
        ("mm:\n  shapes:\n  - [1, 2\n", "not valid YAML"),
        ("Name,Type,Accelerator Core,Duration(us)\nmm,N/A,N/A,5.0\n", "profile was taken without shapes"),
    ] {
        let problem = read("gemm", text, None).unwrap_err();
        assert!(problem.contains(expected), "{text}: {problem}");
    }
}

const PROFILE: &str = r#"Op Name,OP Type,Input Shapes,Input Data Types,Input Formats,Output Shapes
a,MatMulV2,"""64,48;32,48""",FLOAT16;FLOAT16,ND;ND,"""64,32"""
b,Axpy,"""8,125;8,125""",FLOAT;FLOAT,ND;ND,"""8,125"""
c,MatMulV2,"""64,48;32,48""",FLOAT16;FLOAT16,ND;ND,"""64,32"""
d,BatchMatMul,"""3,48,64;3,48,32""",DT_BF16;DT_BF16,ND;ND,"""3,64,32"""
e,MatMul,"""2,16,48;2,3,16,16""",FLOAT;FLOAT,ND;FRACTAL_NZ,"""2,16,32"""
f,GroupedMatmul,"""90,48;4,48,32;;;4""",INT8;INT8,ND;NCL,"""90,32"""
g,hcom_allReduce_,N/A,N/A,N/A,N/A
"#;

#[test]
fn a_profile_gives_its_products_with_their_transposes_and_counts() {
    let expected = [
        "gemm fp16 m=64,n=32,k=48 trans_b=true x2",
        "gemm bf16 m=64,n=32,k=48,batch=3 trans_a=true x1",
        "gemm fp32 m=32,n=32,k=48 x1",
        "gemm int8 m=23,n=32,k=48,batch=4 x1",
    ];
    assert_eq!(read("gemm", PROFILE, None).unwrap(), expected);
    assert_eq!(read("gemm", PROFILE, Some(Dtype::Fp16)).unwrap()[3], "gemm fp16 m=23,n=32,k=48,batch=4 x1");
}

#[test]
fn another_kernel_takes_the_operators_of_its_name() {
    assert_eq!(read("axpy", PROFILE, None).unwrap(), ["axpy fp32 n=1000 x1"]);
    assert!(
        read("axpy", &PROFILE.replace("Axpy", "Add"), None).unwrap_err().contains("only: Add, BatchMatMul")
    );
}

#[test]
fn a_quantised_profile_keeps_its_types_and_scales_where_the_kernel_has_them() {
    let profile = r#"OP Type,Input Shapes,Input Data Types,Output Data Types
QuantBatchMatmulV3,"""64,48;48,32;32;;;64""",INT8;INT8;FLOAT;DT_UNDEFINED;DT_UNDEFINED;FLOAT,DT_BF16
"#;
    let expected = "gemm int8 m=64,n=32,k=48 out=bf16,scale_columns=true,scale_rows=true x1";
    assert_eq!(read("gemm", profile, None).unwrap(), [expected]);
    assert_eq!(read("hgemm", profile, None).unwrap(), ["hgemm fp16 m=64,n=32,k=48 x1"]);
}

#[test]
fn a_weight_is_read_as_its_column_writes_numbers() {
    for (cells, first) in
        [("0,125", 0.125), ("1.200\n4;5;6;0,5", 1200.0), ("1.200\n4;5;6;0.5", 1.2), ("1,200\n4;5;6;2,5", 1.2)]
    {
        assert_eq!(
            read("gemm", &format!("m;n;k;weight\n1;2;3;{cells}\n"), None).unwrap()[0],
            format!("gemm fp16 m=1,n=2,k=3 x{first}")
        );
    }
    assert!(read("gemm", "m,n,k,count\n1,2,3,\"1,200\"\n", None).unwrap()[0].ends_with("x1200"));
}

#[test]
fn every_row_and_column_is_used_or_named() {
    let kernel = Kernel::open("gemm").unwrap();
    for (text, count, named) in [
        ("m,n,k,ta\n1,2,3,0\n", 1, "no such names: ta"),
        ("m,n,k,count,weight\n1,2,3,10,1\n", 1, "gives the weight: weight"),
        ("m,,n,k\n1,7,2,3\n", 1, "column 2"),
        ("layer,m,n,k\n#1 qkv,1,2,3\nup,4,5,6\n", 1, "begins with #: line 2"),
        ("layer,m,n,k\nsum,1,2,3\nup,4,5,6\nTotal,5,7,9\n", 2, "total of other rows: line 4"),
        ("7,8,9\nm,n,k\n1,2,3\n", 1, "above the heading: line 1"),
        ("m,n,k,count\n1,2,3,1\n4,5,6,0\n", 1, "count of 0: line 3"),
        (r#"{"model": "x", "shapes": [[1, 2, 3]]}"#, 1, "`model`"),
        (&format!("{PROFILE}h,MatMulV2,N/A,N/A,N/A,N/A\n"), 4, "no usable shapes: line 9"),
    ] {
        let shapes = Reader { kernel: &kernel, dtype: None, variant: &Config::new() }.read(text).unwrap();
        assert!(
            shapes.problems.len() == count && shapes.notes.concat().contains(named),
            "{text}: {:?}",
            shapes.notes
        );
    }
}

#[test]
fn no_mutation_of_a_list_causes_a_panic() {
    let kernel = Kernel::open("gemm").unwrap();
    let yaml = "mm:\n  shapes:\n    - [1, 48, 256, 128]\n  shape_desc: B, M, N, K\n";
    for valid in [
        PROFILE,
        yaml,
        "layer;m;n;k;count\nup;1;2;3;0,5\n",
        "# m k n\n1 2 3\n",
        r#"{"m": [1, 2], "n": [3, 4], "k": 5}"#,
    ] {
        crate::mutation::survives_text(valid, |text| {
            Reader { kernel: &kernel, dtype: None, variant: &Config::new() }.read(text).is_ok()
        });
    }
}

#[test]
fn a_product_with_a_negative_size_is_left_out() {
    let profile = PROFILE.replace("90,48;4", "-9223372036854775808,48;4");
    assert!(read("gemm", &profile, None).unwrap().iter().all(|problem| !problem.contains("int8")));
}
