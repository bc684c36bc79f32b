import random

import pytest

from fanout.documents import decode

TEXTS = {
    "cp1252": [
        "café",
        "naïve",
        "Größe",
        "£5",
        "5 €",
        "It’s “fine” – really…",
        "¿Qué pasó, señor?",
        "name,city\nJosé,São Paulo\nZoë,Malmö\n",
        "OPÇÕES de configuração",
        "È già più tardi",
        "« Où êtes-vous ? »",
        "20 °C ± 2",
        "Blåbærsyltetøy på brødskiva",
    ],
    "cp932": [
        "東京",
        "会議室",
        "こんにちは",
        "ﾔﾏﾀﾞ ﾀﾛｳ",
        "氏名,部署\n髙田,営業\n",
        "①予算を確認する",
        "リモコンの電池は来月までに決めます。",
    ],
    "gbk": [
        "你好",
        "北京",
        "会议记录",
        "姓名,部门\n张伟,销售\n",
        "我们决定使用橡胶外壳。",
        "预算是 500 元",
    ],
    "big5": [
        "你好",
        "台北",
        "會議記錄",
        "姓名,部門\n陳大文,銷售\n",
        "我們決定使用橡膠外殼。",
        "預算是 500 元",
    ],
    "cp949": ["안녕하세요", "회의는 다음 주에 있습니다."],
    "euc_jp": ["リモコンの電池は来月までに決めます。"],
    "iso2022_jp": ["会議は来週です。"],
    "cp1250": ["Zażółć gęślą jaźń, proszę", "Příliš žluťoučký kůň běží přes řeku"],
    "cp1251": ["Привет, мир", "Совещание перенесено на среду."],
    "cp1253": ["Η συνάντηση είναι την Τετάρτη."],
    "cp1254": ["Toplantı çarşamba gününe alındı, değil mi?"],
}
UNICODE = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


@pytest.mark.parametrize("codec", TEXTS)
def test_one_text_gives_one_result_in_every_encoding(codec):
    for text in TEXTS[codec]:
        assert decode(text.encode(codec)) == text
        for wide in UNICODE:
            assert decode(f"\ufeff{text}".encode(wide)) == text
            assert decode(f"{text}\r\n".encode(wide)) == f"{text}\n"


@pytest.mark.parametrize("codec", ["cp1252", "cp932", "gbk", "big5", "utf-16-le", "utf-16-be"])
def test_a_few_words_after_much_ascii_decide(codec):
    words = TEXTS.get(codec, TEXTS["gbk"])[4]
    text = "id,value\n" + "1234,plain\n" * 5000 + words + "\n" + "1234,plain\n" * 5000
    assert decode(text.encode(codec)) == text


@pytest.mark.parametrize("codec", ["cp932", "gbk", "big5"])
def test_long_text_survives_being_sampled_and_cut_off(codec):
    for lead in ("", "a"):
        text = lead + "".join(TEXTS[codec]) * 200
        assert decode(text.encode(codec)) == text
    assert decode(text.encode(codec)[:-1]) == text[:-1] + "\ufffd"


@pytest.mark.parametrize("codec", UNICODE)
def test_unmarked_unicode_in_any_script(codec):
    for text in ("a", "plain words", "我们决定使用橡胶外壳。", "बैठक बुधवार को है", "ok 😀 fine"):
        assert decode(text.encode(codec)) == text


def test_utf8_with_a_windows_line_appended_keeps_both():
    assert decode("Größe café 日本\n".encode() + b"caf\xe9") == "Größe café 日本\ncafé"


def test_line_ends_padding_and_stray_controls():
    assert decode(b"a\r\nb\rc\n") == "a\nb\nc\n"
    assert decode(b"some text\0\0\0\0") == "some text"
    assert decode(b"one\0two three") == "onetwo three"
    assert decode(b"\x1b[31mred\x1b[0m bell\x07\n") == "\x1b[31mred\x1b[0m bell\x07\n"


def test_a_declared_charset_breaks_ties_but_does_not_overrule_the_text():
    assert decode("čas".encode("cp1250"), "windows-1250") == "čas"
    assert decode("café".encode(), "iso-8859-1") == "café"
    for label in ("utf-8", "no-such-charset", "base64", "utf-16"):
        assert decode("café".encode("cp1252"), label) == "café"


def test_binary_data_is_refused():
    rng = random.Random(1)
    noise = [rng.randbytes(size) for size in (64, 200, 1000, 20_000) for _ in range(5)]
    for data in [*noise, bytes(100), bytes(range(256)), b"\x7fELF\2\1\1" + bytes(50)]:
        with pytest.raises(ValueError, match="binary"):
            decode(data)


def test_a_stray_nul_does_not_make_utf8_another_encoding():
    text = "id,says,size,ok\nT1,café late\0,1200.5,true\nT5,2024-03-01,12,true\n"
    assert decode(text.encode()) == text.replace("\0", "")
