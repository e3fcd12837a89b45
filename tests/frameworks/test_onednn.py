"""oneDNN computes on the simulator. It is installed with llama.cpp, which uses it."""

from harness import CONDA, compile_program, on_both_adapters, under_zemem


@on_both_adapters
def test_a_product_and_a_convolution_equal_a_plain_loops(tmp_path, adapter):
    prefix = CONDA / "llama"
    flags = ["-isystem", prefix / "include", f"-L{prefix}/lib", f"-Wl,-rpath-link,{prefix}/lib", "-ldnnl"]
    program = compile_program("g++", "primitives.cpp", tmp_path, *flags)
    outcome = under_zemem("llama", [program], ["check"], adapter)
    outcome.assert_passed()
    assert outcome.out == "product: 0 of 777 differ\nconvolution: 0 of 1352 differ\n"
