from operator import attrgetter

import torch
import torch_geometric
import torch_geometric.metrics
from torch_geometric.data import Batch, Data

from scenarios import Scenarios, expand, to_device

scenarios = Scenarios(torch_geometric)
call, layer = scenarios.call, scenarios.layer

torch.manual_seed(0)
EDGES = torch.tensor([[0, 0, 1, 1, 2, 2, 3, 4, 4, 5, 5, 6], [1, 2, 0, 2, 0, 1, 4, 3, 5, 4, 6, 5]])
FEATURES, WEIGHTS, POSITIONS = torch.rand(8, 4), torch.rand(12), torch.rand(8, 3)
GRAPHS, CLASSES, TYPES = torch.tensor([0, 0, 0, 1, 1, 1, 1, 1]), torch.arange(8) % 2, torch.arange(12) % 2
DENSE = torch.rand(2, 4, 4), torch.rand(2, 4, 4).round()
NODES = torch.tensor([0, 1, 4])

call("utils: add_self_loops add_remaining_self_loops remove_self_loops segregate_self_loops", EDGES, WEIGHTS)
call("utils: coalesce to_undirected sort_edge_index get_laplacian remove_isolated_nodes", EDGES, WEIGHTS)
call("utils: to_dense_adj get_laplacian assortativity contains_isolated_nodes get_self_loop_attr", EDGES)
call("utils: dropout_edge dropout_node add_random_edge negative_sampling to_torch_coo_tensor", EDGES)
call("utils: structured_negative_sampling normalize_edge_index to_torch_csr_tensor", EDGES)
call("utils.get_laplacian", EDGES, normalization="sym")
call("utils.negative_sampling", EDGES, method="dense", force_undirected=True)
call("utils: batched_negative_sampling to_dense_adj unbatch_edge_index", EDGES, GRAPHS)
call("utils: to_dense_batch softmax shuffle_node scatter to_nested_tensor", FEATURES, GRAPHS)
call("utils: to_dense_batch mask_feature shuffle_node cumsum", FEATURES)
call("utils.to_dense_batch", FEATURES, GRAPHS, max_num_nodes=3)
call("utils: degree one_hot index_to_mask", GRAPHS)
call("utils.group_argsort", FEATURES[:, 0], GRAPHS)
call("utils.map.map_index", EDGES[0], NODES)
for subset in NODES, [0, 1, 4]:
    call("utils.subgraph", subset, EDGES, relabel_nodes=True)
    call("utils.k_hop_subgraph", subset, 2, EDGES, relabel_nodes=True)
    call("utils.bipartite_subgraph", (subset, subset), EDGES, relabel_nodes=True)
for method in "edge", "node", "edge_insensitive":
    call("utils.homophily", EDGES, CLASSES, method=method)
call("utils.dense_to_sparse", DENSE[1], torch.ones(2, 4, dtype=torch.bool))

GRAPH = FEATURES, EDGES
layer("nn: GCNConv GATConv GATv2Conv SAGEConv TransformerConv ARMAConv SGConv TAGConv", GRAPH, 4, 4)
layer("nn: SuperGATConv GENConv MFConv FeaStConv LEConv ClusterGCNConv MixHopConv EGConv", GRAPH, 4, 8)
layer("nn.ChebConv", GRAPH, 4, 4, 2)
layer("nn.ChebConv", (*GRAPH, WEIGHTS, GRAPHS, 2.0), 4, 4, 2)
layer("nn.APPNP", GRAPH, 2, 0.1)
layer("nn.WLConv", (CLASSES, EDGES))
layer("nn.PNAConv", GRAPH, 4, 4, ["mean", "std"], ["amplification"], torch.tensor([1, 2, 5]))
layer("nn: RGCNConv FastRGCNConv RGATConv FiLMConv", (*GRAPH, TYPES), 4, 4, 2)
layer("nn: RGCNConv FastRGCNConv", (None, EDGES, TYPES), 8, 4, 2)
layer("nn: DenseGCNConv DenseGATConv DenseSAGEConv", DENSE, 4, 4)
layer("nn.DMoNPooling", DENSE, 4, 2)
call("nn: dense_mincut_pool dense_diff_pool", *DENSE, DENSE[0])
layer("nn: TopKPooling SAGPooling ASAPooling", GRAPH, 4)
layer("nn.EdgePooling", (*GRAPH, GRAPHS), 4)
call("nn: max_pool_x avg_pool_x", CLASSES, FEATURES, GRAPHS)
layer("nn: GraphNorm InstanceNorm LayerNorm", (FEATURES, GRAPHS), 4)
layer("nn.GraphNorm", (FEATURES,), 4)
layer("nn: GraphSizeNorm PairNorm", (FEATURES,))
layer("nn.aggr: MedianAggregation SoftmaxAggregation StdAggregation MulAggregation", (FEATURES, GRAPHS))
layer("nn.aggr: SortAggregation SetTransformerAggregation", (FEATURES, GRAPHS), 4)
layer("nn.aggr: LSTMAggregation Set2Set LCMAggregation", (FEATURES, GRAPHS), 4, 4)
layer("nn.aggr.PatchTransformerAggregation", (FEATURES, GRAPHS), 4, 4, 2, 4)
layer("nn.LabelPropagation", (CLASSES, EDGES), 2, 0.5)
layer("nn.LightGCN", (EDGES,), 8, 4, 2)
layer("nn.models: SGFormer Polynormer", (*GRAPH, GRAPHS), 4, 4, 2)


def graph(device):
    fields = {"x": FEATURES, "edge_index": EDGES, "pos": POSITIONS, "y": CLASSES}
    return Data(**to_device(fields, device))


def transform(names, *arguments, **keywords):
    for name in expand(names):

        def scenario(device, name=name):
            return getattr(torch_geometric.transforms, name)(*arguments, **keywords)(graph(device)).to_dict()

        scenarios.add(scenario, f"transforms.{name}")


transform("Constant VirtualNode LineGraph HalfHop RemoveIsolatedNodes TwoHop LocalDegreeProfile GCNNorm")
transform("Cartesian LocalCartesian Spherical NormalizeRotation TargetIndegree GDC ToDense")
transform("LineGraph", force_directed=True)
transform("AddRandomWalkPE RootedEgoNets SIGN OneHotDegree RandomRotate RandomShear", 3)
transform("FeaturePropagation", FEATURES < 0.2, 2)
transform("GDC", sparsification_kwargs={"method": "topk", "k": 2, "dim": 0}, exact=True)


@scenarios.add
def link_split(device):
    parts = torch_geometric.transforms.RandomLinkSplit(0.2, 0.2, is_undirected=True)(graph(device))
    return [part.to_dict() for part in parts]


@scenarios.add
def batching(device):
    batch = Batch.from_data_list([graph(device), graph(device)], follow_batch=["x"])
    return batch.to_dict(), batch[1].to_dict(), batch[0].subgraph(to_device(NODES, device)).to_dict()


@scenarios.add
def heterogeneous(device):
    mixed = graph(device).to_heterogeneous(*to_device((CLASSES, EDGES[0] % 2 * 2 + EDGES[1] % 2), device))
    return mixed.to_homogeneous().to_dict()


@scenarios.add
def edge_index(device):
    edges = torch_geometric.EdgeIndex(to_device(EDGES, device), sort_order="row", sparse_size=(8, 8))
    return edges.to_dense(), edges.get_csc(), edges.matmul(to_device(FEATURES, device))


@scenarios.add
def temporal_memory(device):
    models = torch_geometric.nn.models.tgn
    memory = models.TGNMemory(8, 4, 4, 4, models.IdentityMessage(4, 4, 4), models.MeanAggregator()).to(device)
    neighbours = models.LastNeighborLoader(8, 2, device)
    edges, times, messages = to_device((EDGES[:, :8], torch.arange(8), FEATURES), device)
    memory.update_state(*edges, times, messages)
    neighbours.insert(*edges)
    return memory(neighbours(edges[0].unique())[0])


@scenarios.add
def knowledge_graph(device):
    model = torch_geometric.nn.TransE(8, 2, 4).to(device)
    triples = to_device((EDGES[0], TYPES, EDGES[1]), device)
    return model.loss(*triples), model.test(*triples, batch_size=4, log=False)


def explain(name, **keywords):
    def scenario(device):
        model = torch_geometric.nn.GCN(4, 4, 2, 2).to(device)
        algorithm = getattr(torch_geometric.explain, name)(**keywords)
        task = {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"}
        explainer = torch_geometric.explain.Explainer(model, algorithm, "model", task, "attributes", "object")
        explanation = explainer(*to_device(GRAPH, device), index=1)
        return explanation.node_mask, explanation.edge_mask

    scenarios.add(scenario, f"explain.{name}")


explain("GNNExplainer", epochs=2)
explain("GraphMaskExplainer", num_layers=2, epochs=1, log=False)


for name in expand("metrics: LinkPredPrecision LinkPredMAP LinkPredNDCG LinkPredMRR LinkPredPersonalization"):

    def link_metric(device, name=name):
        metric = attrgetter(name)(torch_geometric)(2).to(device)
        metric.update(*to_device((FEATURES.topk(2).indices, EDGES), device))
        return metric.compute()

    scenarios.add(link_metric, name)
