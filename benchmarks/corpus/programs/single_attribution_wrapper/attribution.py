import torch

from wrapper import WrappedModel


class Occlusion(WrappedModel):
    def attribute(self, ids, blank=0):
        variants = [ids] + [ids[:i] + [blank] + ids[i + 1 :] for i in range(len(ids))]
        scores = self.next_token_scores(variants)
        best = scores[0].argmax()
        return (scores[0, best] - scores[1:, best]).cpu()


METHODS = {"occlusion": Occlusion}


def load_explainer(model, method, device=None):
    return METHODS[method](model, device or ("cuda" if torch.cuda.is_available() else "cpu"))
