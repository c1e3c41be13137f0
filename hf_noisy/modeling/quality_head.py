"""The quality head of Jin et al.: how well does a label fit its text?"""

import torch
from torch import Tensor, nn

from ..errors import check_choice
from ..options import HEAD_TYPES

# The feedforward form must learn that the same words are right for one label and wrong for another. Label embeddings
# this large switch hidden units on and off from the start; at the usual 1, the far wider encodings drown them out.
_LABEL_SCALE = 8.0


class QualityHead(nn.Module):
    """Scores a label against the encodings `h_m` of a text's tokens. A higher score β̂ means more trust.

    With `E` a table of label embeddings and `f` a small feed-forward net:

    - `feedforward` (eq. 11), for abstract labels: β̂ = max_m σ(f([h_m ; E_y])).
    - `similarity` (eq. 12), for labels that mean something in the text: β̂ = max_m σ(cos(f(h_m), E_y)).
      As in the paper, this form spans only 0.27 to 0.73.

    Args:
        hidden_size: the size of a token's encoding.
        num_labels: the number of classes.
        head_type: `feedforward` or `similarity`.
        width: the size of a label's embedding and of the hidden layer of `f`.
    """

    def __init__(self, hidden_size: int, num_labels: int, head_type: str = "feedforward", width: int = 128) -> None:
        super().__init__()
        check_choice("head_type", head_type, HEAD_TYPES)
        self.settings = {"hidden_size": hidden_size, "num_labels": num_labels, "head_type": head_type, "width": width}
        self.head_type = head_type
        self.label_embeddings = nn.Embedding(num_labels, width)
        if head_type == "feedforward":
            nn.init.normal_(self.label_embeddings.weight, std=_LABEL_SCALE)
        inputs, outputs = (hidden_size + width, 1) if head_type == "feedforward" else (hidden_size, width)
        self.net = nn.Sequential(nn.Linear(inputs, width), nn.GELU(), nn.Linear(width, outputs))

    def forward(self, hidden_states: Tensor, labels: Tensor, attention_mask: Tensor | None = None) -> Tensor:
        """β̂ of shape `[rows]`, from encodings `[rows, tokens, hidden_size]` and labels `[rows]`."""
        label = self.label_embeddings(labels.clamp(min=0)).unsqueeze(1).expand(-1, hidden_states.shape[1], -1)
        hidden_states = hidden_states.to(label.dtype)
        if self.head_type == "feedforward":
            scores = self.net(torch.cat([hidden_states, label], dim=-1)).squeeze(-1).float()
        else:
            scores = torch.cosine_similarity(self.net(hidden_states).float(), label.float(), dim=-1)
        if attention_mask is not None:
            scores = scores.masked_fill(attention_mask == 0, -torch.inf)
        return scores.amax(1).sigmoid()
