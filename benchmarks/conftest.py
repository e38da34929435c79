from pathlib import Path


def pytest_addoption(parser):
    parser.addoption("--data", type=Path, help="a folder of real data sets, as Parquet")
    parser.addoption("--scale", type=float, default=1.0, help="the share of the rows to use")
    parser.addoption("--seed", type=int, default=0, help="of the generated data")
