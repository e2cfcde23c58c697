# A GitHub Actions workflow that checks a library's Triton kernels for the 910B and the 950. It needs no NPU.
# Copy it to .github/workflows/.
#
# It expects:
#   requirements.txt      ascend-tune, torch, pytest, and what your library needs
#   tests/                tests that launch your kernels
#   known-faults.json     written once by `ascend-tune lint ... --write-baseline known-faults.json`
name: kernels
on: [push, pull_request]

permissions:
  contents: read
  security-events: write

jobs:
  lint:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - run: pip install -r requirements.txt

      # The toolchain, and the kernels that were compiled before.
      - uses: actions/cache@v4
        with:
          path: ~/.cache/ascend-tune
          key: ascend-tune-${{ github.sha }}
          restore-keys: ascend-tune-

      - run: >
          ascend-tune lint --device 910b,950 --baseline known-faults.json --sarif findings.sarif
          -- python -m pytest tests

      - uses: github/codeql-action/upload-sarif@v3
        if: always()
        with:
          sarif_file: findings.sarif
