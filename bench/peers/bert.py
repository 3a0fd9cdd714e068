"""BERT's tokeniser in Hugging Face's tokenizers, as its published tokenizer.json sets it up."""

from pathlib import Path

import tokenizers


def tokenizer(vocabulary: Path) -> tokenizers.CompiledTokenizer:
    ids = {token: i for i, token in enumerate(vocabulary.read_text("utf-8").split("\n")[:-1])}
    bert = tokenizers.Tokenizer(tokenizers.models.WordPiece(ids, max_input_chars_per_word=100))
    bert.add_special_tokens(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"])
    bert.normalizer = tokenizers.normalizers.BertNormalizer(lowercase=True)
    bert.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    bert.post_processor = tokenizers.processors.TemplateProcessing(
        [{"ids": [ids["[CLS]"]]}, {"seq": "A"}, {"ids": [ids["[SEP]"]]}]
    )
    return bert.compile()
