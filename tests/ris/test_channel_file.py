# SPDX-License-Identifier: GPL-3.0-or-later
import numpy as np
import pytest
from scipy.io import savemat

from agilephy import ris
from agilephy.ris.channel_file import make_surface_channel, read_channel_file
from support.ris_channels import make_multipath_channel

CASCADE, DIRECT = make_multipath_channel(np.random.default_rng(0), 2, 5, 12, 3)


def save_channel_file(path, content):
    if path.suffix == ".npy":
        np.save(path, content)
    elif path.suffix == ".npz":
        np.savez(path, **content)
    else:
        savemat(path, content, do_compression=True)
    return path


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.npz", {"cascade": CASCADE, "direct": DIRECT, "frequencies": np.arange(5.0)}, {}),
        ("a.mat", {"Cascade": CASCADE, "DIRECT": DIRECT, "note": "run 3"}, {}),
        ("a.mat", {"H": CASCADE, "direct": DIRECT, "K": 5}, {}),
        ("a.mat", {"channel": {"cascade": CASCADE, "direct": DIRECT}}, {}),
        (
            "a.mat",
            {"V": CASCADE.T, "hd": DIRECT.T},
            {
                "variables": {"cascade": "V", "direct": "hd"},
                "axes": ["cells", "subcarriers", "users"],
            },
        ),
    ],
)
def test_saved_forms_give_the_same_matrices(tmp_path, name, content, options):
    channel = read_channel_file(save_channel_file(tmp_path / name, content), **options)
    np.testing.assert_array_equal(channel.cascade, CASCADE)
    np.testing.assert_array_equal(channel.direct, DIRECT)


@pytest.mark.parametrize(
    ("name", "content", "options", "expected"),
    [
        ("a.npy", np.asfortranarray(CASCADE[0]).astype(">c16"), {}, CASCADE[:1]),
        ("a.npy", CASCADE[0].T, {"cell_count": 12}, CASCADE[:1]),
        ("a.npy", CASCADE[0, 0], {}, CASCADE[:1, :1]),
        ("a.mat", {"h": CASCADE[0, :1].T}, {}, CASCADE[:1, :1]),
        ("a.mat", {"cascade": CASCADE[0].T, "direct": DIRECT[0]}, {}, CASCADE[:1]),
        ("a.mat", {"cascade": CASCADE[0], "direct": DIRECT[:1].T}, {}, CASCADE[:1]),
    ],
)
def test_axis_order_of_one_user_follows_the_other_sizes(tmp_path, name, content, options, expected):
    channel = read_channel_file(save_channel_file(tmp_path / name, content), **options)
    np.testing.assert_array_equal(channel.cascade, expected)


@pytest.mark.parametrize(
    ("name", "content", "options", "expected_message"),
    [
        ("a.mat", {"V": CASCADE, "hd": DIRECT}, {}, r"holds V \(2, 5, 12\), hd \(2, 5\): name"),
        ("a.npz", {"cascade": CASCADE, "hd": DIRECT}, {}, "name the variable of each role"),
        ("a.npz", {"V": CASCADE}, {"variables": {"cascade": "H"}}, "no variable 'H'"),
        ("a.mat", {"cascade": CASCADE.T, "direct": DIRECT.T}, {}, "ambiguous"),
        ("a.npy", CASCADE[0, ..., None].view(float), {}, "ambiguous: save complex"),
        ("a.npz", {"cascade": CASCADE, "direct": np.ones(7)}, {}, r"has the shape \(7,\)"),
        ("a.npy", CASCADE, {"cell_count": 9}, "the surface has 9 cells"),
        ("a.npy", CASCADE, {"axes": ["cells", "tones"]}, "axes must be an order of"),
        ("a.npy", CASCADE[None], {}, "2 or 3 axes"),
        ("a.npy", {"cascade": CASCADE}, {}, "Object arrays cannot be loaded"),
        ("a.mat", {"cascade": np.array([DIRECT, None], object)[:1]}, {}, "must be a numeric array"),
    ],
)
def test_unusable_content_error_names_cause(tmp_path, name, content, options, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        read_channel_file(save_channel_file(tmp_path / name, content), **options)


@pytest.mark.parametrize(
    "content",
    [b"", b"# Created by Octave 8\n" * 9, b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM"],
    ids=["empty", "Octave text", "HDF5"],
)
def test_unreadable_mat_file_error_names_the_format_to_save(tmp_path, content):
    (tmp_path / "a.mat").write_bytes(content)
    with pytest.raises(ValueError, match="-v7"):
        read_channel_file(tmp_path / "a.mat")


def test_stuck_cell_becomes_part_of_the_direct_path():
    surface, pattern = ris.make_surface("3x4", dead=[(1, 1)], dead_state=1), np.zeros(12, int)
    response = make_surface_channel(surface, CASCADE, DIRECT).compute_response(pattern)
    np.testing.assert_allclose(response, DIRECT + CASCADE @ surface.get_reflections(pattern))
