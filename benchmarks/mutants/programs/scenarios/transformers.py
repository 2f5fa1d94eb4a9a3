"""Tiny models with random weights. Nothing is downloaded."""

import torch
import transformers
from transformers import AutoConfig, PreTrainedModel

from scenarios import Scenarios, expand, to_device

scenarios = Scenarios(transformers)
transformers.logging.set_verbosity_error()

SIZES = {
    "hidden_size d_model n_embd n_embed dim emb_dim embedding_size embed_dim projection_dim": 32,
    "intermediate_size d_ff d_inner ffn_dim encoder_ffn_dim decoder_ffn_dim hidden_dim dff": 32,
    "moe_intermediate_size shared_expert_intermediate_size pooler_hidden_size word_embed_proj_dim": 32,
    "num_hidden_layers num_layers n_layer n_layers encoder_layers decoder_layers num_decoder_layers": 2,
    "num_attention_heads num_heads n_head n_heads num_key_value_heads": 4,
    "encoder_attention_heads decoder_attention_heads num_local_experts num_experts": 4,
    "head_dim d_kv d_head patch_size": 8,
    "rotary_dim sliding_window attention_window block_size local_radius global_block_size": 4,
    "num_experts_per_tok eos_token_id": 2,
    "bos_token_id": 1,
    "pad_token_id": 0,
    "vocab_size max_position_embeddings n_positions": 64,
    "image_size": 32,
}

torch.manual_seed(0)
TOKENS, PIXELS = torch.randint(3, 60, (2, 8)), torch.rand(2, 3, 32, 32)
PADDING = torch.tensor([[1] * 8, [0] * 2 + [1] * 6])
TEXT = {"input_ids": TOKENS, "attention_mask": PADDING}


def tiny(kind, head, **overrides):
    defaults = AutoConfig.for_model(kind).to_dict()
    sizes = {name: size for names, size in SIZES.items() for name in names.split() if name in defaults}
    sizes.pop("d_head" if kind == "xlnet" else "", None)
    if defaults.get("is_encoder_decoder"):
        sizes["decoder_start_token_id"] = 1
    config = AutoConfig.for_model(kind, **sizes | overrides)
    return getattr(transformers, f"AutoModel{head}").from_config(config, attn_implementation="eager")


def split(model: PreTrainedModel, device):
    """The last of each stack of layers goes on the other GPU, as `device_map` would put it."""
    if device.type == "cpu":
        return model
    from accelerate import dispatch_model

    def places(name, module):
        if isinstance(module, torch.nn.ModuleList):
            return {f"{name}.{index}": device.index - index % 2 for index in range(len(module))}
        if not any(isinstance(each, torch.nn.ModuleList) for each in module.modules()):
            return {name: device.index}
        found = {f"{name}.{key}".lstrip("."): device.index for key in (*module._parameters, *module._buffers)}
        for key, child in module.named_children():
            found |= places(f"{name}.{key}".lstrip("."), child)
        return found

    return dispatch_model(model, places("", model), main_device=device.index)


def train(kinds, head, inputs, place=torch.nn.Module.to, **overrides):
    for kind in expand(kinds):

        def scenario(device, kind=kind):
            outputs = place(tiny(kind, head, **overrides), device)(**to_device(inputs, device))
            outputs[0].sum().backward()
            return outputs[0]

        scenarios.add(scenario, f"{kind}.{'split' if place is split else head or 'Model'}")


def generate(kinds, head="ForCausalLM", inputs=TEXT, **options):
    for kind in expand(kinds):

        def scenario(device, kind=kind):
            model = tiny(kind, head).to(device).eval()
            return model.generate(**to_device(inputs, device), max_new_tokens=3, **options)

        scenarios.add(scenario, f"{kind}.generate")


LABELLED = {"input_ids": TOKENS, "labels": TOKENS}
DECODERS = "gpt2 llama bloom opt gptj gpt_neox falcon mpt ctrl gpt_bigcode biogpt"
train(
    f"{DECODERS} codegen xglm mistral mixtral qwen2_moe gemma2 phi olmoe mamba rwkv", "ForCausalLM", LABELLED
)
train(DECODERS, "ForSequenceClassification", TEXT | {"labels": torch.tensor([0, 1])})
ENCODERS = "bert roberta albert distilbert electra deberta deberta-v2 mpnet longformer xlm flaubert roformer"
train(f"{ENCODERS} convbert nystromformer layoutlm esm fnet rembert modernbert", "ForMaskedLM", LABELLED)
train("xlnet canine markuplm luke splinter imagegpt", "", {"input_ids": TOKENS})
train("deberta-v2", "", TEXT, relative_attention=True, pos_att_type=["p2c", "c2p"], position_buckets=8)
train("big_bird", "", {"input_ids": TOKENS.repeat(1, 7)}, num_random_blocks=1)
TRANSLATORS = "t5 umt5 longt5 bart mbart marian pegasus pegasus_x m2m_100 led mvp switch_transformers"
train(TRANSLATORS, "ForSeq2SeqLM", TEXT | LABELLED)
train("longt5", "ForSeq2SeqLM", LABELLED, encoder_attention_type="transient-global")
train("vit deit beit dinov2 vit_mae ijepa", "", {"pixel_values": PIXELS})
train("beit", "", {"pixel_values": PIXELS}, use_relative_position_bias=True)
SWIN = {"depths": [2], "num_heads": [2], "window_size": 2, "drop_path_rate": 0.5}
train("swin swinv2 donut-swin", "", {"pixel_values": PIXELS}, **SWIN)
SPEECH = {"conv_dim": [8], "conv_stride": [4], "conv_kernel": [8], "mask_time_length": 2}
SOUND = {"input_values": torch.rand(2, 80), "attention_mask": torch.ones(2, 80, dtype=torch.long)}
train("wav2vec2 hubert wavlm wav2vec2-conformer", "", SOUND, num_conv_pos_embeddings=4, **SPEECH)

train("gpt2 llama bloom gptj mixtral opt", "ForCausalLM", TEXT | LABELLED, split)
train("t5 bart", "ForSeq2SeqLM", TEXT | LABELLED, split)

generate("gpt2 llama mistral bloom mamba")
generate("t5 bart", "ForSeq2SeqLM", num_beams=2)
generate("gpt2", inputs={"input_ids": TOKENS})
generate("gpt2", inputs={})
generate("gpt2", num_beams=2, num_return_sequences=2, length_penalty=0.5)
generate("gpt2", do_sample=True, top_k=9, top_p=0.9, typical_p=0.9, min_p=0.01, eta_cutoff=0.01)
generate("gpt2", repetition_penalty=1.2, no_repeat_ngram_size=2, min_new_tokens=2, forced_eos_token_id=2)
generate("gpt2", bad_words_ids=[[5], [6, 7]], suppress_tokens=[8], begin_suppress_tokens=[9])
generate("gpt2", guidance_scale=1.5, exponential_decay_length_penalty=(1, 1.5))
generate("gpt2", watermarking_config=transformers.WatermarkingConfig())
generate("llama", inputs={"input_ids": TOKENS[:1, :4].repeat(1, 2)}, prompt_lookup_num_tokens=2)
generate("llama mistral", cache_implementation="static", disable_compile=True)
