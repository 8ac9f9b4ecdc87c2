"""Two low-resource benchmarks, ChrEn and AmericasNLP 2021: where their files come from."""

from data.corpora.downloads import PublishedFile
from utils.languages import Direction

GITHUB = "https://raw.githubusercontent.com"
VARIABLE = "DOLMETSCH_CORPORA"
STEMS = {"train": "train", "val": "dev", "test": "test"}

CHREN_URL = f"{GITHUB}/ZhangShiyue/ChrEn/fc13eff4ace54f657459b8a4facdd811a44a8d9b/data"
CHREN_MONOLINGUAL = {"mono.chr": "monolingual/chr", "mono.en": "monolingual/en10000"}
CHREN_CHECKSUMS = {
    "train.chr": "42a94da47dbfa2b67be85a5f813a43e2d3b6456d7d2bb94870e278d8e5ce8d70",
    "train.en": "797b1fb523135c61a2021aae7185ce0ba50752df084bff2e7597db6ce69664c7",
    "dev.chr": "7a3f7da75bfb8f06403fd9f4bf2fc378e2b6183c7c9a7eaadc6972df257728d8",
    "dev.en": "dffafdee460b1c009026a49e2432db3739743f75e8730aa8b452b5b8a3526383",
    "test.chr": "2587883d8d8f9e3bbc0eb3286af741ac7773fda40863a82c26ecac7123c2bfd7",
    "test.en": "74c34ac3da2383e0884de005d1950b0ed0c41f85fc4f0cf06ca6503aa0f3d5f0",
    "mono.chr": "51d905935b529535923757e92fd51991f84073aaad76c9797ef9a9f213198370",
    "mono.en": "6c4088da01a73856195f05f2b51b8bf2659279e0623cf1d0d359f440a709c78f",
}

AMERICAS_URL = f"{GITHUB}/AmericasNLP/americasnlp2021/d3f519c6b38299d8149311e65a369047350e6849"
AMERICAS_LANGUAGES = {  # as the upstream folders name them
    "aym": "aymara",
    "bzd": "bribri",
    "cni": "ashaninka",
    "gn": "guarani",
    "hch": "wixarika",
    "nah": "nahuatl",
    "oto": "hñähñu",
    "shp": "shipibo_konibo",
    "tar": "raramuri",
}
AMERICAS_TEST_SOURCES = "a30e58fe429dcaeaf17699e38e2e23ffc13722ae530c4c724f9855d26c73aa8f"
AMERICAS_CHECKSUMS = {
    **{f"es-{lang}/test.es": AMERICAS_TEST_SOURCES for lang in AMERICAS_LANGUAGES},
    "es-aym/train.es": "6063e43a36c93afa7f703a33318f1476c68554fbac56dc07f2e4bc805eaac678",
    "es-aym/train.aym": "42235fe66489bb6314bd1019e02d9b8d382e6c7f651298f0a1c8e4011a6714b9",
    "es-aym/dev.es": "4b5a11e297c59831859b0675740b3130f7db1af7c148d30bebd0101ae9abe1f2",
    "es-aym/dev.aym": "e1afd18536fb1a66612f4dbf5acea4fc71d527a0621c0e339734cafcce46ae0c",
    "es-aym/test.aym": "33cc5bd82230eb40d3fd30bbcf58c3f1cc4689e61f4cff0df0c22f8b439db5a3",
    "es-bzd/train.es": "65210214c8bfca708e1d037491b6fd9b4babbf0df54752ba47e4aaac9f2908c5",
    "es-bzd/train.bzd": "22f1a52e3300d1565d455e6fd8c2f0a381709009123695117b16946cfbe7e783",
    "es-bzd/dev.es": "4a93dac5d011718aae4b8dd5c17db8b1f17366d829a7d9590ca9ac953794b378",
    "es-bzd/dev.bzd": "14b36cbe80e4ef61a8939496675c08cc7ae22c73392fea765cf4bbe4f6de9b14",
    "es-bzd/test.bzd": "92c5124ecbe68be653e51aa91c5375c9baa1ea4e026a37396e07b87cbe6fdea2",
    "es-cni/train.es": "d86a5aecc2b9ea0e1ac684cb1984d8fb6420482c8d750d3ed58d04739348002e",
    "es-cni/train.cni": "dd528a5b61284dde62d1c957a8e7bdbad296f40cb9ed128b592e5aaa9bdf6d84",
    "es-cni/dev.es": "5ea9455bee5e67f56db261a7969cf410a8f833305afc669cc6d5ee39ef7b10d3",
    "es-cni/dev.cni": "90c85ba9bee92e3ff871e3128a6d2f376387978d108538f552d87874b9f35161",
    "es-cni/test.cni": "9927b2daa5a4d607945cfed06bfd83a83517fa455af31d0753e911d9a0a1e004",
    "es-gn/train.es": "6e32965d6959230c5b4caa3866301241d45b3d414de086b5d8072eccaa80faff",
    "es-gn/train.gn": "26b918183bf3129ed930eb59c1fbeec7e82326ad7e6b90ac9cd3c1d48b751c4b",
    "es-gn/dev.es": "4500fc904aaa18850f0a5d80d3907ad6451e69ed9f3e10515ca2143a3d9689e5",
    "es-gn/dev.gn": "3945ada591b651de1b7f5c202b717949ca5fe8bfad4223fe2ce4b51a276b37fc",
    "es-gn/test.gn": "7d8ed9b0a3382ad22dc88a1858e21f8f28264a19d6f87aca5ae631756618c03a",
    "es-hch/train.es": "ae9912c61984e6cd6552e15d68b47adcec4c3643c47ed74afd6c50a4135136a6",
    "es-hch/train.hch": "f5cd835f25e11bb9f23a628c2b40e739cd36395d34054c16bf2c76b42585dc03",
    "es-hch/dev.es": "bfdf73ecc6893f53c183a88a704e8d6652a98d2c57c57f739c0015a0815d3931",
    "es-hch/dev.hch": "3fcb208d682c0d8aefd590ff53c8fd72f4de3aee6917003fc829ad6aaf8b749c",
    "es-hch/test.hch": "d03556a5cc49db184a619e4ae1e53e85360c0323fe0bc9310913bc5cd991b430",
    "es-nah/train.es": "66625048d2c5c4bef3adda1b6ae9986e585469b0f5c6e1a7274fad2e10707c3a",
    "es-nah/train.nah": "f41df0f2227eca674cac761e0926ac5e0fd1449ee70022a698e0cb0a0f9ea3d2",
    "es-nah/dev.es": "afa6a92c63c2d80282fae18124aea8ac238528f7da0149363a69b1caa329182d",
    "es-nah/dev.nah": "44a5b439a483d31ab66e6589bf6612d4f84754535c363b0f7af111675fa05bae",
    "es-nah/test.nah": "d3b7c47278a8a646a8359137f6297d3da64687553594ced242f43a96c35b6130",
    "es-oto/train.es": "81a42f5a8d70852d6096dacc1b0c6f737a3d88dfd2d7401049ca24245db86c3c",
    "es-oto/train.oto": "0926c0ec0b7e4650c7a38b44403f597ad391de5fbb4ba456bf174ab75e6c8a67",
    "es-oto/dev.es": "37aaefe7abb250d37ca3eebfdd2829f6fa2a1461e408704e4dc68d6c9e1324b4",
    "es-oto/dev.oto": "717f6e9a5fbea177ed760aedab50e6597f328b3a92f6a50b87b859d20f48f59a",
    "es-oto/test.oto": "65bfd10b84834976457bd6b0f58b577a16660f50e1a007a5c60cdd5fa6fd7ea8",
    "es-shp/train.es": "ebcdb6d9810f22312731cdd93a1b4787c99ef87be2b4001788920e1c2cbd5f2b",
    "es-shp/train.shp": "50e4c69406ebe3410ac31730c550df3fa15434f52a0a92193211ab8216ea88d5",
    "es-shp/dev.es": "6c2690627f4c2fc62f8782eb14c8b76fc8697c71934887cf9e95ac9cab758a2a",
    "es-shp/dev.shp": "6033791615709eb93f044e5a04d0731ac16b40983fba83d329ecb80a056102f4",
    "es-shp/test.shp": "c33a6fb4faa6203eef24e6e7826262cde10b2ea883f1bd7a88a4d98cacdc6596",
    "es-tar/train.es": "2d06c4735569548b1d2acde150d851a023f2f6f659237c4e206f4a715efbf418",
    "es-tar/train.tar": "6b65d3dc3384fe901032d4cfef83bba09df548f9d00421b9268d0e73684e8402",
    "es-tar/dev.es": "3386ac0f1e5d27c30dece6233ad74fb13e7cdf68ad3ec3bf695f71d78dc406ad",
    "es-tar/dev.tar": "a24ec7eacb1fd2cfc62e9598b9f335d18e4d509117f028ac259806bd5d05e231",
    "es-tar/test.tar": "4605d394e5259613e104a6f263650ff3469b1af3a8b3fe41f9784b278e975d96",
}


def chren_file(name: str) -> PublishedFile:
    """A file of ChrEn (Zhang, Frey and Bansal, 2020), such as dev.chr or mono.en."""
    url = f"{CHREN_URL}/{CHREN_MONOLINGUAL.get(name, f'parallel/{name}')}"
    return PublishedFile(f"chren/{name}", url, CHREN_CHECKSUMS[name], VARIABLE)


def chren_split(split: str, langs: Direction) -> list[PublishedFile]:
    return [chren_file(f"{STEMS[split]}.{lang}") for lang in langs]


def americas_split(split: str, langs: Direction) -> list[PublishedFile]:
    """A split's two files, in AmericasNLP 2021 (Mager et al., 2021)."""
    (other,) = set(langs) - {"es"}
    folder = "test_data" if split == "test" else f"data/{AMERICAS_LANGUAGES[other]}-spanish"
    return [
        PublishedFile(
            f"americasnlp2021/es-{other}/{name}",
            f"{AMERICAS_URL}/{folder}/{name}",
            AMERICAS_CHECKSUMS[f"es-{other}/{name}"],
            VARIABLE,
        )
        for name in (f"{STEMS[split]}.{lang}" for lang in langs)
    ]
