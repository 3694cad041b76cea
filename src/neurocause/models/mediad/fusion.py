"""Cross-modal Causal Fusion, which makes the mediator.

f_VTT = α · MHA(Q_V, K_T, V_T)        Eq. 3
f_TVV = β · MHA(Q_T, K_V, V_V)        Eq. 4
f_cm  = concat(f_VTT, f_TVV)          Eq. 5
M     = LN(CaaM(f_cm))                Eq. 6
"""

import torch
from torch import nn

from neurocause.models.mediad.attention import Attention, Tokens, feed_forward


class CaaM(nn.Module):
    """Causal attention (Wang et al. 2021): the softmax of the scores, and that of the negated scores.

    The two branches share their weights and are summed; only the first has the residual.
    """

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.attention = Attention(width, heads)
        self.mlp = feed_forward(width, dropout)

    def forward(self, tokens: Tokens) -> Tokens:
        normed = tokens.holding(self.norm(tokens.values))
        scores, values = self.attention.scores_and_values(normed.values, normed)
        causal = tokens.values + self.attention.gathered(scores, values, normed)
        confounding = self.attention.gathered(-scores, values, normed)
        return tokens.holding(causal + self.mlp(causal) + confounding + self.mlp(confounding))


class CausalFusion(nn.Module):
    """With `residual`, each token keeps its own features beside what it gathers from the other side."""

    def __init__(self, width: int, heads: int, dropout: float, residual: bool) -> None:
        super().__init__()
        self.residual = residual
        self.visual_to_text = Attention(width, heads)
        self.text_to_visual = Attention(width, heads)
        self.alpha = nn.Parameter(torch.ones(()))
        self.beta = nn.Parameter(torch.ones(()))
        self.caam = CaaM(width, heads, dropout)
        self.norm = nn.LayerNorm(width)

    def forward(self, visual: Tokens, textual: Tokens) -> Tokens:
        f_vtt = self.alpha * self.visual_to_text(visual.values, textual)
        f_tvv = self.beta * self.text_to_visual(textual.values, visual)
        if self.residual:
            f_vtt, f_tvv = f_vtt + visual.values, f_tvv + textual.values
        mediator = self.caam(Tokens.join(visual.holding(f_vtt), textual.holding(f_tvv)))
        return mediator.holding(self.norm(mediator.values))


def consistency_loss(mediator: Tokens, perturbed: Tokens, tau: float) -> torch.Tensor:
    """Eq. 14: τ · ‖M − M_ε‖₂ over each row's present tokens, averaged over the rows."""
    difference = torch.where(mediator.present[..., None], mediator.values - perturbed.values, 0)
    return tau * difference.flatten(1).norm(dim=1).mean()
