import torch
import torchmetrics
import torchmetrics.clustering
import torchmetrics.detection
import torchmetrics.segmentation
import torchmetrics.shape

from scenarios import Scenarios, expand, to_device

scenarios = Scenarios(torchmetrics)

torch.manual_seed(0)
SCORES, FLAGS, VALUES = torch.rand(12), torch.arange(12) % 2, torch.rand(12)
CLASS_SCORES, CLASSES, GUESSES = torch.rand(12, 3).softmax(1), torch.arange(12) % 3, torch.randint(3, (12,))
TAGS, QUERIES = torch.randint(2, (12, 3)), torch.arange(12) // 4
IMAGES = torch.rand(2, 3, 48, 48), torch.rand(2, 3, 48, 48)
MASKS = torch.randint(2, (2, 2, 8, 8)), torch.randint(2, (2, 2, 8, 8))
SOUNDS = torch.rand(2, 3, 64), torch.rand(2, 3, 64)
SEGMENTS = torch.randint(3, (1, 4, 4, 2)), torch.randint(3, (1, 4, 4, 2))
SENTENCES = ["the cat is on the mat"], [["a cat is on the mat"]]


def metric(names, inputs, *arguments, **keywords):
    for name in expand(names):

        def scenario(device, name=name):
            package, _, kind = name.rpartition(".")
            made = getattr(getattr(torchmetrics, package), kind)(*arguments, **keywords).to(device)
            made.update(*to_device(inputs, device))
            return made(*to_device(inputs, device)), made.compute()

        scenarios.add(scenario, name)


for task, inputs, size in [
    ("Binary", (SCORES, FLAGS), ()),
    ("Multiclass", (CLASS_SCORES, CLASSES), (3,)),
    ("Multilabel", (CLASS_SCORES, TAGS), (3,)),
]:
    for kind in "Accuracy", "F1Score", "JaccardIndex", "MatthewsCorrCoef", "ConfusionMatrix":
        metric(f"classification.{task}{kind}", inputs, *size)
    for thresholds in None, 5, [0.2, 0.6]:
        for kind in "ROC", "AUROC", "PrecisionRecallCurve", "AveragePrecision", "LogAUC", "EER":
            metric(f"classification.{task}{kind}", inputs, *size, thresholds=thresholds)
    for kind in "RecallAtFixedPrecision", "PrecisionAtFixedRecall", "SpecificityAtSensitivity":
        metric(f"classification.{task}{kind}", inputs, *size, 0.99)
    if task != "Multilabel":
        metric(f"classification: {task}HingeLoss {task}CalibrationError", inputs, *size)
        metric(f"classification.{task}CohenKappa", inputs, *size, weights="linear")
metric("classification.MulticlassROC", (CLASS_SCORES, CLASSES), 3, average="macro")
metric("classification.MulticlassHingeLoss", (CLASS_SCORES, CLASSES), 3, multiclass_mode="one-vs-all")
metric("classification.BinaryMatthewsCorrCoef", (FLAGS * 0, FLAGS))
metric("classification: MultilabelRankingLoss MultilabelCoverageError", (CLASS_SCORES, TAGS), 3)
metric("classification: MultilabelRankingAveragePrecision MultilabelExactMatch", (CLASS_SCORES, TAGS), 3)

metric("regression: PearsonCorrCoef SpearmanCorrCoef ConcordanceCorrCoef LogCoshError", (SCORES, VALUES))
metric("regression: R2Score ExplainedVariance RelativeSquaredError", (SCORES, VALUES))
for variant in "abc":
    metric("regression.KendallRankCorrCoef", (SCORES.round(decimals=1), VALUES), variant, t_test=True)
for power in -1, 1:
    metric("regression.TweedieDevianceScore", (SCORES, VALUES), power)
metric("aggregation: MeanMetric SumMetric MaxMetric CatMetric RunningMean", (VALUES,))
metric("aggregation: MeanMetric MaxMetric CatMetric", (2.5,))
metric("aggregation.MeanMetric", (VALUES, 0.5))

RANKING = SCORES, FLAGS, QUERIES
metric("retrieval: RetrievalMAP RetrievalMRR RetrievalNormalizedDCG RetrievalRecall", RANKING)
metric("retrieval: RetrievalPrecision RetrievalFallOut RetrievalAUROC RetrievalRPrecision", RANKING)
metric("retrieval: RetrievalMAP RetrievalMRR RetrievalPrecisionRecallCurve", (SCORES, FLAGS * 0, QUERIES))
metric("retrieval: RetrievalPrecisionRecallCurve RetrievalRecallAtFixedPrecision", RANKING)
metric("retrieval.RetrievalPrecisionRecallCurve", RANKING, max_k=6, adaptive_k=True)

metric("clustering: AdjustedMutualInfoScore FowlkesMallowsIndex VMeasureScore", (GUESSES, CLASSES))
metric("clustering: RandScore AdjustedRandScore NormalizedMutualInfoScore", (GUESSES, CLASSES))
metric("clustering: CalinskiHarabaszScore DaviesBouldinScore DunnIndex", (CLASS_SCORES, CLASSES))
metric("nominal: CramersV TschuprowsT TheilsU PearsonsContingencyCoefficient", (GUESSES, CLASSES), 3)
scenarios.call(
    "functional.nominal: cramers_v_matrix theils_u_matrix tschuprows_t_matrix", MASKS[0].view(-1, 4)
)

metric("image: StructuralSimilarityIndexMeasure UniversalImageQualityIndex SpectralDistortionIndex", IMAGES)
metric("image: VisualInformationFidelity SpatialCorrelationCoefficient RelativeAverageSpectralError", IMAGES)
metric("image: RootMeanSquaredErrorUsingSlidingWindow SpectralAngleMapper", IMAGES)
metric("image.StructuralSimilarityIndexMeasure", IMAGES, gaussian_kernel=False)
metric("image.StructuralSimilarityIndexMeasure", [image.view(1, 2, 12, 24, 24) for image in IMAGES])
metric("image.MultiScaleStructuralSimilarityIndexMeasure", IMAGES, kernel_size=3, betas=(0.4, 0.6))
metric("image.PeakSignalNoiseRatio", IMAGES, 1.0, dim=(1, 2, 3))
scenarios.call("functional.image.image_gradients", IMAGES[0])
SMALL = [image[..., :24, :24] for image in IMAGES]
scenarios.call("functional.image.spatial_distortion_index", IMAGES[0], SMALL[0], IMAGES[1], SMALL[1])
metric("segmentation: MeanIoU DiceScore GeneralizedDiceScore HausdorffDistance", MASKS, 2)
metric("segmentation.MeanIoU", MASKS)
scenarios.call("functional.segmentation.utils.mask_edges", MASKS[0][0, 0], MASKS[1][0, 0], spacing=(1, 1))
scenarios.call("functional.segmentation.utils.mask_edges", MASKS[0][0], MASKS[1][0], spacing=(1, 1, 1))
metric("detection: PanopticQuality ModifiedPanopticQuality", SEGMENTS, {0, 1}, {2})

metric("audio.SignalDistortionRatio", SOUNDS, filter_length=8)
for mode in "speaker-wise", "permutation-wise":
    score = torchmetrics.functional.audio.scale_invariant_signal_noise_ratio
    metric("audio.PermutationInvariantTraining", [sound[:, :2] for sound in SOUNDS], score, mode)
metric("text: BLEUScore SacreBLEUScore CHRFScore TranslationEditRate", SENTENCES)
metric("text.BLEUScore", SENTENCES, smooth=True)
metric("text.Perplexity", (CLASS_SCORES[None], CLASSES[None]))


def wrapper(name, inputs, *arguments, **keywords):
    def scenario(device):
        made = getattr(torchmetrics.wrappers, name)(torchmetrics.MeanSquaredError(), *arguments, **keywords)
        made.to(device).update(*to_device(inputs, device))
        return made.compute()

    scenarios.add(scenario, f"wrappers.{name}")


wrapper("BootStrapper", (SCORES, VALUES), 3)
wrapper("MinMaxMetric", (SCORES, VALUES))
wrapper("MultioutputWrapper", (CLASS_SCORES, CLASS_SCORES.flip(0)), 3)
