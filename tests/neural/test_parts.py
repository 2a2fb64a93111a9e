import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import evenhand as eh
from evenhand import neural
from evenhand.measure.criteria import CRITERIA

CONDITIONAL = ["demographic_parity", "equal_opportunity", "equalized_odds", "fpr_parity"]


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        yield


def flat(tensors):
    return torch.cat([tensor.flatten() for tensor in tensors])


def test_reversal_turns_the_encoder_against_the_adversary_and_leaves_the_adversary_alone():
    encoder, adversary, x = nn.Linear(3, 4), nn.Linear(4, 1), torch.randn(5, 3)
    weights = [encoder.weight, adversary.weight]
    plain = torch.autograd.grad(adversary(encoder(x)).square().sum(), weights)
    loss = adversary(neural.GradientReversal(0.3)(encoder(x))).square().sum()
    turned = torch.autograd.grad(loss, weights)
    assert torch.allclose(turned[0], -0.3 * plain[0])
    assert torch.equal(turned[1], plain[1])


def test_the_projected_gradient_of_weight_matrices_is_orthogonal_to_the_adversarys():
    predictor = nn.Sequential(nn.Linear(5, 7), nn.Tanh(), nn.Linear(7, 3)).double()
    adversary, x = nn.Linear(3, 2).double(), torch.randn(20, 5).double()
    ours, theirs = list(predictor.parameters()), list(adversary.parameters())

    def losses():
        return predictor(x).square().mean(), adversary(predictor(x)).sin().mean()

    task, leak = (flat(torch.autograd.grad(loss, ours)) for loss in losses())
    own = flat(torch.autograd.grad(losses()[1], theirs))
    neural.projected_backward(*losses(), ours, theirs, strength=2)
    kept = flat(p.grad for p in ours) + 2 * leak
    assert abs(kept @ leak) < 1e-12 < abs(task @ leak)
    assert abs(torch.cosine_similarity(task - kept, leak, dim=0)) == pytest.approx(1)
    assert torch.allclose(flat(p.grad for p in theirs), own)


def test_projection_survives_an_adversary_with_no_gradient():
    w = torch.ones(2, requires_grad=True)
    neural.projected_backward(w.sum(), 0 * w.sum(), [w])
    assert w.grad.tolist() == [1, 1]


def test_the_adversary_weighs_groups_alike_and_ignores_what_the_criterion_does():
    adversary = neural.Adversary(3, groups=2, criterion="equal_opportunity")
    nn.init.normal_(adversary.layers[-1].weight)
    x, group, y = torch.randn(4, 3), torch.tensor([0, 1, 1, -1]), torch.tensor([1, 1, 0, 1])
    repeated = torch.tensor([0, 0, 0, 1])
    alone = adversary(x[:2], group[:2], y[:2]).item()
    assert adversary(x, group, y).item() == pytest.approx(alone)
    assert adversary(x[repeated], group[repeated], y[repeated]).item() == pytest.approx(alone)
    assert adversary(x, group, torch.zeros(4)).item() == 0


@pytest.mark.parametrize("criterion", CRITERIA, ids=lambda criterion: criterion.name)
def test_the_rate_penalty_of_hard_decisions_is_the_audits_gap(criterion):
    group, y, decision = np.random.default_rng(1).integers([3, 2, 2], size=(300, 3)).T
    groups = eh.audit(groups=[f"g{g}" for g in group], label=y, decision=decision).to_dict()[
        "groups"
    ]
    gaps = [np.ptp([g["rates"][m.name]["value"] for g in groups]) for m in criterion.measures]
    tensors = torch.tensor(decision).double(), torch.tensor(group), torch.tensor(y)
    assert neural.rate_penalty(*tensors, criterion.name).item() == pytest.approx(sum(gaps))


def test_the_rate_penalty_of_two_columns_is_that_of_one():
    chance, group, y = torch.rand(60), torch.arange(60) % 3, torch.arange(60) % 2
    both = torch.stack([1 - chance, chance], 1)
    one, two = (neural.rate_penalty(c, group, y, "equalized_odds") for c in (chance, both))
    assert one.item() == pytest.approx(two.item(), abs=1e-6)


@pytest.mark.parametrize("amounts", [False, True])
def test_hsic_is_the_trace_formula(amounts):
    values, group = torch.randn(30, 2).double(), torch.randn(30).double()
    group = group if amounts else (group > 0).long()
    K = torch.exp(-(torch.cdist(values, values) ** 2) / 2)
    L = torch.exp(-((group[:, None] - group) ** 2) / 2) if amounts else group[:, None] == group
    H = torch.eye(30).double() - 1 / 30
    expected = torch.trace(K @ H @ L.double() @ H) / 29**2
    assert neural.hsic(values, group, bandwidth=1).item() == pytest.approx(expected.item())


def test_fair_mixup_of_a_linear_model_is_the_gap_in_its_means():
    model, x, group = nn.Linear(3, 1), torch.randn(40, 3), torch.arange(40) % 2
    gap = (model(x[group == 0]).mean() - model(x[group == 1]).mean()).abs()
    assert neural.fair_mixup(model, x, group).item() == pytest.approx(gap.item(), abs=1e-6)


def test_hsic_sees_the_group_in_wide_features_and_leaves_out_a_blank_amount():
    noise, group = torch.randn(256, 128), torch.arange(256) % 2
    assert neural.hsic(noise + group[:, None], group) > 10 * neural.hsic(noise, group)
    age = torch.randn(256).index_fill(0, torch.tensor([0]), torch.nan)
    assert neural.hsic(noise, age, bandwidth=9) == neural.hsic(noise[1:], age[1:], bandwidth=9)


def test_fair_mixup_sees_through_batch_normalisation():
    group = torch.arange(400) % 2
    x, layer = torch.randn(400, 1) + 2 * group[:, None], nn.BatchNorm1d(1)
    assert neural.fair_mixup(layer, x, group) > 1.5


@pytest.mark.parametrize("criterion", ["equal_opportunity", "fpr_parity"])
def test_two_columns_of_chances_are_penalised_as_the_second_alone(criterion):
    x, group, y = torch.randn(60, 3), torch.arange(60) % 2, torch.randint(2, (60,))
    both = nn.Sequential(nn.Linear(3, 2), nn.Softmax(1))

    def penalties(model):
        seeded = torch.Generator().manual_seed(0)
        mixup = neural.fair_mixup(model, x, group, y, criterion, seeded)
        return [mixup.item(), neural.rate_penalty(model(x), group, y, criterion).item()]

    assert penalties(both) == pytest.approx(penalties(lambda rows: both(rows)[:, 1]))
    assert min(penalties(both)) > 0


def test_codes_that_do_not_start_at_zero_are_refused():
    chance, group = torch.rand(8), torch.arange(8) % 2
    for y in (2 * group - 1, group + 1):
        with pytest.raises(eh.InputError, match="code from 0"):
            neural.rate_penalty(chance, group, y, "equalized_odds")
    with pytest.raises(eh.InputError, match="2 groups"):
        neural.Adversary(1, 2)(chance, group + 1)


PENALTIES = {
    "rates": lambda model, x, *rest: neural.rate_penalty(model(x), *rest),
    "hsic": lambda model, x, *rest: 25 * neural.hsic(model(x), *rest, bandwidth=0.5),
    "mixup": neural.fair_mixup,
}


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("criterion", CONDITIONAL)
def test_a_batch_with_empty_cells_gives_a_finite_loss_and_gradient(penalty, criterion):
    model = nn.Sequential(nn.Linear(2, 1), nn.Sigmoid())
    batches = [([0, 0, 0], [0, 1, 1]), ([0, 1, 1], [0, 0, 0]), ([0, 1, 1], [1, 0, 0]), ([1], [1])]
    for group, y in [*batches, ([-1, -1], [0, 1]), ([], [])]:
        model.zero_grad()
        x = torch.randn(len(group), 2)
        loss = PENALTIES[penalty](model, x, torch.tensor(group).long(), torch.tensor(y), criterion)
        loss.backward()
        assert loss.isfinite()
        assert all(p.grad is None or p.grad.isfinite().all() for p in model.parameters())
        if len(set(group)) < 2:
            assert loss.item() == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("penalty", PENALTIES)
def test_training_with_a_penalty_closes_the_gap_on_new_rows(penalty):
    group = torch.arange(6000) % 2
    x = torch.randn(6000, 2) + torch.tensor([0.0, 2.0]) * (group[:, None] - 0.5)
    y = (x[:, 0] + 0.6 * x[:, 1] > 0).float()

    def gap_and_accuracy(weight):
        model = nn.Sequential(nn.Linear(2, 1), nn.Sigmoid(), nn.Flatten(0))
        optimiser = torch.optim.Adam(model.parameters(), 0.05)
        for rows in torch.randint(3000, (120, 256)):
            loss = functional.binary_cross_entropy(model(x[rows]), y[rows])
            optimiser.zero_grad()
            (loss + weight * PENALTIES[penalty](model, x[rows], group[rows])).backward()
            optimiser.step()
        chosen = (model(x[3000:]) > 0.5).float()
        return abs(chosen[::2].mean() - chosen[1::2].mean()), (chosen == y[3000:]).float().mean()

    gap, accuracy = gap_and_accuracy(2)
    assert gap < gap_and_accuracy(0)[0] / 3
    assert accuracy > 0.72


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("penalty", [neural.rate_penalty, neural.hsic])
def test_mixed_precision_does_not_change_a_penalty(penalty, half):
    group = torch.arange(2000) % 2
    chance = (0.9 * torch.rand(2000) + 0.02 * group).to(half)
    with torch.autocast("cpu", half):
        found = penalty(chance, group)
    assert found.item() == pytest.approx(penalty(chance.double(), group).item(), rel=0.01)


def test_penalties_refuse_what_they_cannot_use():
    group = torch.tensor([0, 1])
    with pytest.raises(eh.InputError, match="Apply a sigmoid"):
        neural.rate_penalty(torch.tensor([-2.0, 3.0]), group)
    with pytest.raises(eh.InputError, match="Give y"):
        neural.rate_penalty(torch.rand(2), group, criterion="equalized_odds")
    with pytest.raises(eh.InputError, match="does not bring about predictive parity"):
        neural.hsic(torch.rand(2), group, group, "predictive_parity")


def test_a_row_trains_only_its_own_groups_head_and_all_heads_predict():
    head, x = neural.DomainIndependentHead(4, classes=3, groups=2), torch.randn(5, 4)
    first, second = (head(x, torch.full((5,), group)) for group in (0, 1))
    second.sum().backward()
    assert head.heads.weight.grad.any(dim=1).tolist() == [False] * 3 + [True] * 3
    assert torch.equal(head(x).argmax(1), (first + second).argmax(1))


def test_bias_amplification_follows_the_papers_definition():
    predicted = ["cat"] * 6 + ["ship"] * 4 + ["cat"] * 2 + ["ship"] * 8
    found = neural.bias_amplification(predicted, ["colour"] * 10 + ["grey"] * 10)
    assert found == pytest.approx((6 / 8 + 8 / 12) / 2 - 0.5)
