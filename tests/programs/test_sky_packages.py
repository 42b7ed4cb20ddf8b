"""The readers of telescope files, against what baseband, setigen and blimpy write and carry.

It skips without those packages. docs/contributing.md has the command that installs them.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import pytest
import zmq
from programs import PATIENCE, detections
from test_sky_files import chirpctl, scan_file

ABSENT = "needs baseband, setigen and blimpy: see 'Telescope files' in docs/contributing.md"
baseband, setigen, blimpy, u, astropy_time, iers = (
    pytest.importorskip(name, reason=ABSENT)
    for name in "baseband setigen blimpy astropy.units astropy.time astropy.utils.iers".split()
)
iers.conf.auto_download = False
iers.conf.auto_max_age = None

SAMPLES = Path(baseband.__file__).parent / "data"
START = astropy_time.Time("2024-03-05T06:07:08")


def fed(path, *flags):
    """The first header that feed sends, and all of its samples as [time, channel]."""
    with tempfile.TemporaryDirectory(prefix="chirpd-") as folder, zmq.Context() as context:
        with context.socket(zmq.PULL) as socket:
            socket.rcvtimeo = 1000 * PATIENCE
            socket.bind(f"ipc://{folder}/in")
            done = chirpctl("feed", path, "--fast", "--to", f"ipc://{folder}/in", *flags)
            assert done.returncode == 0, done.stderr
            headers, data = [{}], b""
            while not headers[-1].get("end"):
                header, samples = socket.recv_multipart()
                headers.append(json.loads(header))
                data += samples
    header = headers[1]
    name = header["format"].removesuffix("_le")
    x = np.frombuffer(data, f"<{name[1]}{int(name[2:]) // 8}").astype(float)
    if name[0] == "c":
        x = x.view(complex)
    return header, x.reshape(-1, header.get("channels", 1))


def check_voltages(path, flags=(), **options):
    """The first, middle and last coarse channel must be baseband's, but for a scale."""
    with baseband.open(str(path), "rs", squeeze=False, **options) as stream:
        theirs, rate, start = stream.read(), stream.sample_rate.to_value(u.Hz), stream.start_time
    if path.suffix == ".vdif" and theirs[0].size == 2:
        theirs = theirs.reshape(-1, 2, 1)
    elif path.suffix == ".vdif" and theirs.shape[1] != 2:
        theirs = theirs.reshape(len(theirs), 1, -1)
    count = theirs.shape[2]
    for channel in {0, count // 2, count - 1}:
        header, ours = fed(path, f"--coarse-channel={channel}", *flags)
        assert header["sample_rate"] == pytest.approx(rate)
        # A DADA file's MJD_START, which baseband takes, may be that far from its UTC_START.
        assert abs(astropy_time.Time(header["time"][:-1]) - start) < 0.6 * u.us
        expected = theirs[:, :, channel]
        assert ours.shape == expected.shape
        if header["format"][1:] == "u8":
            ours = ours - (127.5 + 127.5j if header["format"][0] == "c" else 127.5)
        assert ours * expected.std() / ours.std() == pytest.approx(expected, rel=0.01, abs=1e-6)


@pytest.mark.parametrize(
    "name, rate_hz",
    [
        ("sample.vdif", None),
        ("sample_mwa.vdif", 1.28e6),
        ("sample_arochime.vdif", 390625),
        ("sample_bps1.vdif", 8e6),
        ("sample.dada", None),
        ("sample_meerkat.dada", None),
        ("sample_puppi.raw", None),
    ],
)
def test_the_telescopes_files_that_baseband_carries_have_its_samples(name, rate_hz):
    if rate_hz is None:
        check_voltages(SAMPLES / name)
    else:
        check_voltages(SAMPLES / name, [f"--sample-rate={rate_hz}"], sample_rate=rate_hz * u.Hz)


def write_noise(path, kind, deviation, **header):
    with baseband.open(
        str(path), "ws", format=kind, sample_rate=1 * u.MHz, time=START, squeeze=False, **header
    ) as stream:
        shape = (8 * stream.samples_per_frame, *stream.sample_shape, 2)
        x = deviation * np.random.default_rng(1).standard_normal(shape)
        stream.write(x.view(complex)[..., 0] if header["complex_data"] else x[..., 0])
    return path


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("bits, threads, channels", [(1, 1, 4), (2, 2, 4), (4, 4, 1), (8, 1, 2)])
def test_vdif_that_baseband_writes(tmp_path, bits, threads, channels, is_complex):
    layout = dict(bps=bits, nthread=threads, nchan=channels, complex_data=is_complex)
    check_voltages(
        write_noise(tmp_path / "a.vdif", "vdif", 1, edv=1, samples_per_frame=800, **layout)
    )


@pytest.mark.parametrize("channels, is_complex", [(1, False), (1, True), (4, True)])
@pytest.mark.parametrize("polarisations", [1, 2])
@pytest.mark.parametrize("kind, name", [("dada", "a.dada"), ("guppi", "a.raw")])
def test_dada_and_guppi_that_baseband_writes(
    tmp_path, kind, name, polarisations, channels, is_complex
):
    layout = dict(bps=8, npol=polarisations, nchan=channels, complex_data=is_complex)
    more = dict(pktsize=256) if kind == "guppi" else {}
    check_voltages(write_noise(tmp_path / name, kind, 20, samples_per_frame=1024, **layout, **more))


@pytest.mark.parametrize("bits", [8, 4])
@pytest.mark.parametrize("ascending", [True, False])
def test_a_tone_in_setigens_guppi_file_has_its_frequency(tmp_path, ascending, bits):
    voltage = setigen.voltage
    antenna = voltage.Antenna(16 * u.MHz, 1400 * u.MHz, ascending, num_pols=2, seed=1)
    tone_hz = 1400e6 + (1 if ascending else -1) * 3.2e6
    for stream in antenna.streams:
        stream.add_noise(0, 1)
        stream.add_constant_signal(tone_hz * u.Hz, 0, 0.3)
    backend = voltage.RawVoltageBackend(
        antenna,
        voltage.RealQuantizer(target_fwhm=32, num_bits=8),
        voltage.PolyphaseFilterbank(num_taps=8, num_branches=16),
        voltage.ComplexQuantizer(target_fwhm=32 if bits == 8 else 5, num_bits=bits),
        start_chan=1,
        num_chans=4,
        block_size=(1 << 14) * 2 * bits,
        num_subblocks=1,
    )
    backend.record(
        str(tmp_path / "a"),
        num_blocks=2,
        length_mode="num_blocks",
        header_dict={},
        load_template=False,
        verbose=False,
    )
    events = scan_file(tmp_path / "a.0000.raw", "--fft-size=1024", "--pfa=1e-11")
    assert [e["freq_hz"] for e in detections(events)] == pytest.approx([tone_hz], abs=250)


def check_spectra(path):
    theirs = blimpy.Waterfall(str(path))
    order = np.argsort(theirs.get_freqs())
    header, ours = fed(path)
    assert np.array_equal(ours, theirs.data[:, 0, order])
    assert header["center_freq"] == pytest.approx(1e6 * theirs.get_freqs().mean(), abs=0.01)
    assert header["channel_width"] == pytest.approx(1e6 * abs(theirs.header["foff"]))
    assert header["sample_rate"] == pytest.approx(1 / theirs.header["tsamp"])
    start = astropy_time.Time(theirs.header["tstart"], format="mjd")
    assert abs(astropy_time.Time(header["time"][:-1]) - start) < 2 * u.us


def test_the_filterbank_that_setigen_carries_has_blimpys_spectra():
    check_spectra(Path(setigen.__file__).parent / "assets/sample.fil")


@pytest.mark.parametrize("ascending", [True, False])
def test_a_drift_in_setigens_filterbank_has_its_rate_and_frequency(tmp_path, ascending):
    frame = setigen.Frame(
        fchans=1024, tchans=16, df=3, dt=18, fch1=1420e6, ascending=ascending, mjd=60000.25, seed=1
    )
    frame.add_noise(x_mean=10, noise_type="chi2")
    start_hz = frame.get_frequency(300)
    frame.add_signal(
        setigen.constant_path(start_hz, 0.1),
        setigen.constant_t_profile(frame.get_intensity(snr=40)),
        setigen.gaussian_f_profile(3),
    )
    frame.save_fil(str(tmp_path / "a.fil"))
    check_spectra(tmp_path / "a.fil")
    events = scan_file(tmp_path / "a.fil", "--chirp-rates=-1:1", "--sum-frames=16", "--pfa=1e-11")
    (track,) = detections(events)
    assert track["chirp_rate_hz_s"] == pytest.approx(0.1, abs=0.01)
    assert track["freq_hz"] == pytest.approx(start_hz + 0.1 * 18 * 7.5, abs=1.5)


@pytest.mark.parametrize("bits", [8, 16])
def test_a_filterbank_of_integers_that_blimpy_writes(tmp_path, bits):
    spectra = blimpy.Waterfall(str(Path(setigen.__file__).parent / "assets/sample.fil"))
    spectra.header["nbits"] = bits
    spectra.data = np.random.default_rng(1).integers(0, 1 << bits, spectra.data.shape)
    spectra.write_to_fil(str(tmp_path / "a.fil"))
    _, ours = fed(tmp_path / "a.fil")
    assert np.array_equal(ours, spectra.data[:, 0, np.argsort(spectra.get_freqs())])
