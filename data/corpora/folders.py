"""Which of a folder's files hold which split."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from config import CorpusConfig
from data.compression import is_archive, is_folder, listing, unpacked_name
from data.corpora.file_names import SHARD, STEMS, side_name, split_named, split_of, without_shard
from data.formats import CORPORA, format_of
from utils.cache import MANIFEST
from utils.console import log
from utils.errors import DolmetschError
from utils.languages import Direction, matching_codes

BLIND_TEST = "blind_test"  # test sources without references
LISTED = 10  # names in a message

Files = dict[str, list[Path]]  # for each split, files of pairs or one file for each language
Stems = dict[str, dict[str, Path]]  # for each stem, such as train, the file of each language
Sets = dict[str, list[Path]]  # the files that are read together, by their common name


def find_splits(folder: Path, config: CorpusConfig) -> Files:
    """Find the files of each split that the folder has.

    A file that is named just as a split comes first. Another name, such as newstest2014, counts if
    it is the only one for its split.
    """
    langs = config.direction
    paths = searched_files(folder, config)
    stems = files_by_stem(paths, langs)
    paired = {path for files in stems.values() for path in files.values()}
    tables = tables_by_name(path for path in paths if path not in paired)
    if "train" not in stems and not any(split_named(Path(name)) == "train" for name in tables):
        pair = re.compile(rf"\.({language_pair(langs)})$", re.IGNORECASE)  # fairseq's train.de-en
        stems = {pair.sub("", stem): files for stem, files in stems.items()} | stems
    source = stems.get("test", {}).get(langs[0])
    if len(stems.get("test", {})) == 1:
        del stems["test"]

    splits = Files()
    for split, names in STEMS.items():
        sides = [both_files(stems[stem], folder, stem, langs) for stem in names if stem in stems]
        named = {name: files for name, files in tables.items() if is_surely(split, Path(name))}
        if sides:
            splits[split] = sides[0]
        elif named and "ignore_tables" not in config.early_rules:
            splits[split] = only_table(named, folder)

    pairs = other_pairs(stems, langs)
    if "plain_splits" not in config.early_rules:
        splits |= by_other_names(pairs | tables, splits)
    if "train" not in splits:
        splits = with_unnamed_train(splits, pairs, tables, folder, langs)
    if source and "test" not in splits:
        splits[BLIND_TEST] = [source]
    if not splits:
        both_files({}, folder, "train", langs)  # which says what the folder has instead
    return {split: splits[split] for split in (*STEMS, BLIND_TEST) if split in splits}


def is_surely(split: str, table: Path) -> bool:
    """Whether a table is this split. A data set of the hub may have many, such as test_2016."""
    if format_of(table) == "parquet":
        return table.stem.lower() in STEMS[split]
    return split_named(table) == split


def language_pair(langs: Direction) -> str:
    return f"{langs[0]}-{langs[1]}|{langs[1]}-{langs[0]}"


def searched_files(folder: Path, config: CorpusConfig) -> list[Path]:
    """List a folder's files, and those in its folders such as dev/, data/ and de-en/."""
    paths = [path for path in listing(folder) if path.name != MANIFEST]
    if "plain_splits" in config.early_rules:
        return list(filter(is_plainly_named, paths))
    for inner in subfolders(folder):
        is_usual = re.fullmatch(f"data|{language_pair(config.direction)}", inner.name)
        if is_usual or (split_of(inner.name) and inner.name.isalpha()):
            paths += listing(inner)
    return paths


def subfolders(folder: Path) -> list[Path]:
    inside = () if is_archive(folder) else folder.iterdir()
    return sorted(path for path in inside if path.is_dir() and path.name[0] != ".")


def is_plainly_named(path: Path) -> bool:
    """Whether a file has a compression, a format and an order of its name that stored runs know."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    is_known = format_of(path) not in ("xml", "parquet") and not split_of(suffix)
    return is_known and unpacked_name(path) in (path.name, path.name.removesuffix(".gz"))


def files_by_stem(paths: Iterable[Path], langs: Direction) -> Stems:
    """Find the files named STEM.LANG, in upper or lower case."""
    by_code: Stems = defaultdict(dict)
    for path in sorted(paths, key=lambda path: (len(path.parts), len(path.name))):  # plain first
        name = side_name(path)
        if not name or re.fullmatch(language_pair(langs), name.code):  # de-en is no kind of German
            continue
        as_source, as_target = matching_codes([name.code], langs)
        is_other_way = (name.role == "ref" and as_source) or (name.role == "src" and as_target)
        if not is_other_way:
            by_code[name.stem].setdefault(name.code, path)
    stems = {}
    for stem, files in sorted(by_code.items()):
        matches = zip(langs, matching_codes(files, langs), strict=True)
        stems[stem] = {lang: files[codes[0]] for lang, codes in matches if codes}
    return {stem: files for stem, files in stems.items() if files}


def tables_by_name(paths: Iterable[Path]) -> Sets:
    """Find the files of pairs, and join the shards of each. The nearest of one name is taken."""
    shards = defaultdict(list)
    for path in paths:
        if format_of(path) in CORPORA:
            shards[without_shard(path)].append(path)
    tables = Sets()
    for whole, files in shards.items():
        is_nameless = whole.name.startswith(".")  # as dev/0000.parquet is
        tables.setdefault(whole.parent.name + whole.name if is_nameless else whole.name, files)
    return tables


def only_table(tables: Sets, folder: Path) -> list[Path]:
    first, *others = tables.values()
    if others:
        raise DolmetschError(
            f"{folder} has several files of a split: {', '.join(tables)}. "
            "Keep one, or name the files with --data, --val-data and --test-data."
        )
    stated = SHARD.search(first[0].name)
    if stated and stated[1] and int(stated[1]) != len(first):
        log.warning(f"warning: {folder} has only {len(first)} of the shards of {first[0].name}.")
    return first


def other_pairs(stems: Stems, langs: Direction) -> Sets:
    """Return the pairs of files that are not named just as a split, each by its whole stem."""
    exact = [stems[stem] for names in STEMS.values() for stem in names if stem in stems]
    whole = {}
    for stem, files in stems.items():
        if len(files) == 2 and files not in exact:
            whole[files[langs[0]]] = stem, [files[lang] for lang in langs]
    return dict(whole.values())


def by_other_names(sets: Sets, splits: Files) -> Files:
    """Find each missing split for which there is just one name, such as opus.de-en-dev."""
    found = Files()
    for split in STEMS.keys() - splits.keys():
        fitting = [files for name, files in sets.items() if split_of(name) == split]
        if len(fitting) == 1:
            found[split] = fitting[0]
    return found


def with_unnamed_train(
    splits: Files, pairs: Sets, tables: Sets, folder: Path, langs: Direction
) -> Files:
    """Take a lone pair of files such as OPUS's Books.de-en, or a lone table, for training."""
    if len(pairs) == 1 and list(splits.values()) == list(pairs.values()):
        return {"train": next(iter(pairs.values()))}
    unused = {stem: files for stem, files in pairs.items() if files not in splits.values()}
    unnamed = {stem: files for stem, files in unused.items() if split_of(stem) in (None, "train")}
    candidates = unnamed or unused
    if len(candidates) > 1:
        prefixes = [files[0].name[: len(stem)] for stem, files in candidates.items()]
        raise DolmetschError(
            f"{folder} has no train.{langs[0]}, but several pairs of files: {', '.join(prefixes)}. "
            f"Choose one, as in --data {folder / prefixes[0]}, or name it train."
        )
    if not (candidates or splits) and len(tables) == 1:
        candidates = tables
    return splits | {"train": candidates.popitem()[1]} if candidates else splits


def report_unused(folder: Path, splits: Files) -> None:
    """Name the files and folders that belong to no split."""
    used = {path for paths in splits.values() for path in paths}
    entered = [inner for inner in subfolders(folder) if any(path.parent == inner for path in used)]
    paths = [path for place in (folder, *entered) for path in listing(place)]
    unused = [path for path in paths if path not in used and path.name != MANIFEST]
    unused.sort(key=lambda path: not split_of(path.name))
    names = [path.relative_to(folder).as_posix() for path in unused]
    names += [f"{inner.name}/" for inner in subfolders(folder) if inner not in entered]
    if names:
        more = f" and {len(names) - LISTED:,} more" if names[LISTED:] else ""
        log.warning(
            f"Not used in {folder}: {', '.join(names[:LISTED])}{more}. "
            "--val-data and --test-data take a file of pairs, or the common stem of two files."
        )


def find_pair(prefix: Path, langs: Direction) -> list[Path]:
    """Find PREFIX.de and PREFIX.en. Return nothing if neither is there."""
    folder = prefix.parent
    stems = files_by_stem(listing(folder), langs) if is_folder(folder) else {}
    files = stems.get(prefix.name.lower())
    return both_files(files, folder, prefix.name, langs) if files else []


def both_files(files: dict[str, Path], folder: Path, stem: str, langs: Direction) -> list[Path]:
    """Return the source file and the target file, or say which is missing."""
    if missing := [lang for lang in langs if lang not in files]:
        names = [path.name for path in listing(folder)]
        raise DolmetschError(
            f"{folder} has no {stem}.{missing[0]}, only {', '.join(names[:LISTED]) or 'no file'}. "
            "Add it, set --src-lang and --tgt-lang, or give --data one file of pairs."
        )
    return [files[lang] for lang in langs]
