def pytest_addoption(parser):
    parser.addoption(
        "--check-addresses",
        action="store_true",
        help="In tests/metric, check each load and store of compiled routines against its buffer.",
    )
