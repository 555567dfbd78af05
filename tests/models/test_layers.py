import numpy as np
import pytest
import pywt
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import silhouette_score
from sklearn.svm import SVC
from torch.nn import functional

import gearzoo
from gearzoo.models import layers
from gearzoo.models.diana import diana
from gearzoo.models.layers import capsules
from gearzoo.models.layers.conv import ShortConv
from gearzoo.models.layers.discriminant import CrossSpectra, Discriminant
from gearzoo.models.layers.estimators import Forest, SupportVectors
from gearzoo.models.layers.time_major import GELU


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def textbook_routing(weight, inputs, iterations):
    predictions = torch.einsum("jodi,bdi->bijo", weight, inputs)
    logits = torch.zeros_like(predictions[..., 0])
    for iteration in range(iterations):
        used = predictions if iteration == iterations - 1 else predictions.detach()
        sums = (logits.softmax(2)[..., None] * used).sum(1)
        norm = sums.norm(dim=-1, keepdim=True)
        outputs = norm**2 / (1 + norm**2) * sums / norm
        logits = logits + (predictions * outputs[:, None]).sum(-1).detach()
    return outputs


@given(st.integers(1, 5), st.integers(2, 30), st.integers(2, 7), st.integers(1, 4))
def test_routing_matches_the_textbook_in_outputs_and_gradients(batch, count, classes, iterations):
    layer = capsules.ClassCapsules(count, 5, classes, 10, iterations).double()
    layer.weight.data *= 10
    inputs = torch.randn(batch, 5, count, dtype=torch.float64, requires_grad=True)
    outputs = layer(inputs), textbook_routing(layer.weight, inputs, iterations)
    direction = torch.randn_like(outputs[0])
    gradients = [torch.autograd.grad(found, (layer.weight, inputs), direction) for found in outputs]
    torch.testing.assert_close(*outputs, rtol=0, atol=1e-9)
    torch.testing.assert_close(*gradients, rtol=0, atol=1e-9)


@given(st.integers(1, 4), st.integers(1, 9), st.integers(1, 30), st.integers(1, 4))
def test_time_major_layers_train_as_the_usual_ones_do(batch, kernel, length, stride):
    def outcome(time_major):
        torch.manual_seed(0)
        block = layers.conv_block(3, 4, kernel, stride, GELU, time_major=time_major)
        net = block.append(layers.conv(4, 2, 3, padding=1, time_major=time_major)).double()
        features = torch.randn(length + 9, batch, 1, 3, dtype=torch.float64, requires_grad=True)
        inputs = features.permute(1, 3, 2, 0)
        outputs = net(inputs if time_major else inputs.contiguous())
        gradients = torch.autograd.grad(outputs.sin().sum(), [features, *net.parameters()])
        return outputs, gradients, net.state_dict()

    torch.testing.assert_close(outcome(True), outcome(False))


@pytest.mark.parametrize("name", ["eca_cn", "eca_cn_relu"])
def test_capsule_networks_stay_time_major_in_bfloat16(name):
    model = gearzoo.create_model(name, gearzoo.DataSpec(2, 1024, tuple("abc")))
    windows, convolutions = torch.randn(32, 2, 1024), model.net[:-3]
    with torch.autocast("cpu"):
        features = convolutions(windows)
    exact = convolutions(windows)
    assert features.permute(2, 3, 0, 1).is_contiguous()
    assert (features - exact).norm() < 0.03 * exact.norm()
    features.sum().backward()
    weight = model.net.conv2[0].weight
    assert weight.grad.stride() == weight.stride()


@given(st.integers(1, 300), st.integers(1, 9))
def test_attention_is_a_convolution_over_the_channels_means(channels, length):
    layer, features = capsules.ChannelAttention(channels), torch.randn(3, channels, 1, length)
    gates = layer.mix(features.mean(3).mT).sigmoid().mT
    torch.testing.assert_close(layer(features), features * gates[..., None])


def test_squash_at_zero_and_the_margin_loss():
    zero = torch.zeros(3, requires_grad=True)
    assert torch.autograd.grad(capsules.squash(zero).sum(), zero)[0].isfinite().all()
    loss = capsules.margin_loss(torch.tensor([[0.5, 0.3, 0.05]]), torch.tensor([0]))
    assert loss.item() == pytest.approx(0.4**2 + 0.5 * 0.2**2)


@pytest.mark.parametrize("window", [1024, 2048, 3600])
def test_eca_cn_has_the_papers_capsules_and_starts_unsaturated(window):
    model = gearzoo.create_model("eca_cn", gearzoo.DataSpec(1, window, tuple("abcdef")))
    windows = torch.randn(8, 1, window)
    assert model.net[:-2](windows).shape == (8, 5, 320)
    assert model.net[:-1](windows).shape == (8, 6, 10)
    assert model.net.attention.mix.kernel_size == (3,)
    assert model(windows).max() < 0.5


def test_the_cnn_has_table_3s_lengths():
    model = gearzoo.create_model("cnn", gearzoo.DataSpec(1, 3600, tuple("abcdefghi")))
    lengths = []
    for layer in model.modules():
        if isinstance(layer, torch.nn.Conv2d | ShortConv | torch.nn.MaxPool2d):
            layer.register_forward_hook(lambda _, __, output: lengths.append(output.shape[-1]))
    model(torch.randn(1, 1, 3600))
    assert lengths == [1797, 895, 447, 222, 110, 55, 26, 12, 6, 5, 4, 2]
    assert model.net.head[0].weight.shape == (50, 1024)


def test_subcnn_routes_each_window_by_its_own_mean():
    model = gearzoo.create_model("subcnn", gearzoo.DataSpec(1, 2048, tuple("abcd")))
    groups = torch.arange(30) % 3
    windows = torch.randn(30, 1, 2048) + groups[:, None, None]
    model.fit_layers([(windows, torch.arange(30) % 4)])
    assert model.router(windows).tolist() == groups.tolist()
    alone = [model.head(model.branches[g](model.scale(w[None]))) for w, g in zip(windows, groups)]
    torch.testing.assert_close(model(windows), torch.cat(alone), atol=1e-4, rtol=1e-4)


def textbook_diana(values, k):
    distance = np.abs(values[:, None] - values)
    clusters = [list(range(len(values)))]
    while len(clusters) < k:
        rest = max(clusters, key=lambda members: distance[np.ix_(members, members)].max())
        splinter = []
        while len(rest) > 1:
            gain = distance[np.ix_(rest, rest)].sum(1) / (len(rest) - 1)
            gain -= distance[np.ix_(rest, splinter)].mean(1) if splinter else 0
            if gain.max() <= 0:
                break
            splinter.append(rest.pop(gain.argmax()))
        clusters.append(splinter)
    return {frozenset(members) for members in clusters}


@given(st.integers(0, 999), st.integers(12, 60), st.integers(2, 7))
def test_diana_matches_the_textbook_and_scikit_learns_silhouette(seed, count, k):
    values = np.random.default_rng(seed).lognormal(size=count)
    boundaries, silhouette = diana(values, k)[k]
    labels = np.searchsorted(boundaries, values)
    assert {frozenset(np.flatnonzero(labels == c)) for c in range(k)} == textbook_diana(values, k)
    assert silhouette == pytest.approx(silhouette_score(values[:, None], labels, metric="l1"))


def test_diana_takes_many_values_and_equal_ones():
    rng = np.random.default_rng(0)
    found = diana(rng.normal(rng.integers(3, size=100_000) * 20), 9)
    assert max(found, key=lambda k: found[k][1]) == 3
    assert diana(np.ones(5), 4) == {}


@given(
    st.integers(1, 3), st.integers(1, 24), st.integers(1, 8), st.integers(0, 9), st.integers(24, 70)
)
def test_stem_equals_conv1d(channels, kernel, stride, padding, length):
    stem, windows = (
        layers.Stem(channels, 4, kernel, stride, padding),
        torch.randn(2, channels, length),
    )
    weight = (
        stem.conv.weight[:, :, 0].unflatten(1, (stem.fold, channels)).permute(0, 2, 3, 1).flatten(2)
    )
    expected = functional.conv1d(windows, weight, stem.conv.bias, stride, padding)
    torch.testing.assert_close(stem(windows)[:, :, 0], expected)


@given(st.integers(1, 4), st.integers(1, 3), st.integers(4, 12))
def test_short_conv_equals_conv1d(kernel, stride, length):
    layer, features = ShortConv(3, 4, kernel, stride), torch.randn(2, 3, length)
    weight = layer.linear.weight.unflatten(1, (kernel, 3)).transpose(1, 2)
    expected = functional.conv1d(features, weight, layer.linear.bias, stride)
    torch.testing.assert_close(layer(features[:, :, None])[:, :, 0], expected)


def test_spectrum_and_stft_match_scipy():
    windows = torch.randn(2, 2, 1000)
    options = {"nperseg": 256, "detrend": False}
    power = signal.welch(windows.numpy(), **options)[1][..., 1:-1] / 2
    np.testing.assert_allclose(layers.Spectrum(256)(windows).exp(), power, rtol=1e-3)
    frames = signal.spectrogram(windows.numpy(), window="hann", noverlap=192, **options)[2]
    found = layers.STFT(256, 64)(windows).exp().unflatten(1, (2, -1))
    np.testing.assert_allclose(found, frames[:, :, 1:-1] / 2, atol=1e-4)


def test_envelope_recovers_a_modulation():
    time = torch.arange(1000.0)
    modulation = 1 + 0.5 * torch.sin(0.02 * time)
    found = layers.Envelope()((modulation * torch.sin(time))[None, None])[0, 0]
    torch.testing.assert_close(found[70:-70], modulation[70:-70], atol=0.01, rtol=0)


def test_wavelet_bands_keep_the_energy_and_rise_in_frequency():
    wavelet = layers.Wavelet("db8", 3)
    tones = torch.sin(np.pi * (torch.arange(8.0)[:, None, None] + 0.5) / 8 * torch.arange(4096))
    energy = wavelet(tones).square().sum(-1)
    assert energy.argmax(1).tolist() == list(range(8))
    packets = pywt.WaveletPacket(tones[2, 0].numpy(), "db8", "zero").get_level(3, "freq")
    np.testing.assert_allclose(energy[2], [(p.data**2).sum() for p in packets], rtol=0.02, atol=3)


def test_cross_spectra_read_the_delay_between_sensors_at_any_level():
    source = torch.randn(1, 1, 8200)
    windows = torch.cat([source[..., 3:], 5 * source[..., :-3]], 1)
    cos, sin = CrossSpectra(2, 8197, 256, 1.0)(windows).view(4, -1)[2:]
    delay = torch.polar(torch.ones(127), 2 * np.pi * 3 * torch.arange(1, 128) / 256)
    assert (torch.complex(cos, sin) - delay).abs().max() < 0.1


def blobs(classes, count=120, size=8):
    labels = torch.arange(count) % classes
    return torch.randn(count, size) + torch.randn(classes, size)[labels] * 0.7, labels


@pytest.mark.parametrize("classes", [2, 5])
def test_estimators_as_tensors_match_scikit_learn(classes):
    (features, labels), others = blobs(classes), torch.randn(200, 8)
    machine, forest = SupportVectors(8, classes, 3.0, 1.0, 999), Forest(classes, 10, 1.0, 999)
    machine.fit([(features, labels)])
    reference = SVC(C=3, gamma=1 / 8, break_ties=True).fit(features, labels)
    assert machine(others).argmax(1).tolist() == reference.predict(others).tolist()
    torch.manual_seed(1)
    forest.fit([(features, labels)])
    torch.manual_seed(1)
    seed = int(torch.randint(2**31, ()))
    trees = RandomForestClassifier(10, max_features=3, class_weight="balanced", random_state=seed)
    expected = trees.fit(features, labels).predict_proba(others)
    np.testing.assert_allclose(forest(others), expected, atol=1e-6)


@pytest.mark.parametrize("size", [8, 200])
def test_discriminant_matches_scikit_learn(size):
    (features, labels), others = blobs(4, size=size), torch.randn(200, size)
    layer = Discriminant(size, 4, 0.4)
    layer.fit([(features, labels)])
    reference = LinearDiscriminantAnalysis("lsqr", 0.4).fit(features.double(), labels)
    assert layer(others).argmax(1).tolist() == reference.predict(others).tolist()
