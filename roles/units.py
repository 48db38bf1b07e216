"""Units of measure, currencies and labels, by their English and Chinese spellings."""

import re
from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple


class Unit(NamedTuple):
    """What a number measures, and how much one of this unit is in the base unit of that kind."""

    kind: str = ""
    size: Fraction = Fraction(1)


BARE = Unit()  # nothing says what the number is
COUNT = Unit("count")  # 40 bins
NAME = Unit("name")  # CO2, Step 3, range(10)
MONTH = Unit("month")
PERCENT = Unit("percent")

# A row is a kind, and then each size with its spellings. `_` is a space or a hyphen. A spelling
# that is in several rows, as "pound" is, may mean any of them.
_MEASURES = """
percent: 1 % percent per_cent pct percentage 百分比; 10 成; 0.1 ‰ per_mille
percent: 0.0001 ppm; 0.0000001 ppb
points: 1 percentage_point percent_point %_point pp ppt point 个百分点 百分点 个点
points: 0.01 basis_point bp bps 个基点 基点
times: 1 times fold x × 倍
count: 1 times point 个点
g: 1000 kilo KG Kg 公斤; 500 斤; 1e-6 mcg ug; 1e6 t tonne ton metric_ton metric_tonne 吨 公吨
g: 1e9 kt kilotonne; 1e12 Mt megatonne; 1e15 Gt gigatonne
g: 453.59237 lb lbs pound 磅; 28.349523125 oz ounce 盎司
m: 1000 KM Km 公里; 1 公尺; 0.01 公分; 1e-6 micron um; 1852 nautical_mile nmi 海里
m: 1609.344 mi mile 英里; 0.9144 yd yard; 0.3048 ft foot feet 英尺; 0.0254 inch inches 英寸
m²: 1 sqm 平米; 1e4 ha hectare 公顷; 4046.8564224 acre 英亩; 2000/3 亩
m³: 0.001 公升; 1e-6 cc; 0.003785411784 gal gallon 加仑
cup: 1 cup 杯; 1/16 tbsp tablespoon 汤匙; 1/48 tsp teaspoon 茶匙
s: 1 sec secs 秒钟; 0.001 msec; 1e-6 us usec; 60 min mins minute 分钟
s: 3600 h hr hrs hour 小时 个小时
s: 86400 day 天 日; 604800 wk week 周 星期 个星期
months: 1 month 个月; 12 yr yrs year 年 周年 岁 周岁 year_old years_old years_of_age; 120 decade
: 1 日 岁 周岁 year_old years_old years_of_age 年代 年度 分
°C: 1 °C °_C oC deg_C degree_C degrees_C degree_Celsius degrees_Celsius Celsius 摄氏度
°C: 1 ° degree 度
°F: 1 °F °_F oF deg_F degree_F degrees_F degree_Fahrenheit degrees_Fahrenheit Fahrenheit
°F: 1 华氏度 ° degree
K: 1 K kelvin
molar: 1 M; 0.001 mM; 1e-6 μM; 1e-9 nM
Wh: 1000 kwh KWh 度电 度
W: 1000 KW kw; 745.7 hp horsepower 马力
cal: 1 cal calorie 卡 卡路里; 1000 kcal kilocalorie calorie 千卡 大卡 卡路里
Pa: 1e5 bar; 101325 atm; 6894.757 psi; 133.322 mmHg 毫米汞柱
B: 1000 KB; 1024 KiB; 1048576 MiB; 1073741824 GiB; 1099511627776 TiB
dB: 1 dB decibel 分贝
IU: 1 IU 国际单位
rpm: 1 rpm
"""
# These also stand before their number.
_MONEY = """
USD: 1 $ US$ USD dollar US_dollar U.S._dollar 美元 美金; 0.01 ¢ cent 美分
AUD: 1 $ A$ AU$ AUD dollar Australian_dollar 澳元
CAD: 1 $ C$ CA$ CAD dollar Canadian_dollar 加元
HKD: 1 $ HK$ HKD dollar Hong_Kong_dollar 港元 港币
SGD: 1 $ S$ SGD dollar Singapore_dollar 新加坡元
NZD: 1 $ NZ$ NZD dollar New_Zealand_dollar
TWD: 1 NT$ TWD 新台币 台币 元新台币
CNY: 1 ¥ RMB CNY yuan renminbi 元 块钱 人民币 元人民币
JPY: 1 ¥ JPY yen 日元 日圆
EUR: 1 € EUR euro 欧元
GBP: 1 £ GBP pound 英镑
INR: 1 ₹ Rs Rs. INR rupee 卢比
KRW: 1 ₩ KRW 韩元
RUB: 1 ₽ RUB rouble ruble 卢布
CHF: 1 CHF franc Swiss_franc 瑞士法郎
BRL: 1 R$ BRL
"""
_LABELS = """
phase: 1 phase stage 期 阶段
version: 1 version ver. v V 版 版本
type: 1 type 型
quarter: 1 Q quarter 季度
level: 1 level grade tier category 级 年级
"""
# Each is: kind, size, the prefixes that it takes, symbols, English names, Chinese names.
_METRIC = """
g 1 pnμmk g gram,gramme 克; m 1 nμmck m metre,meter 米
m³ 0.001 μmcd L,l litre,liter 升; s 1 nμm s second 秒
W 1 mkMGT W watt 瓦; Wh 1 mkMGT Wh watt_hour 瓦时
J 1 kMG J joule 焦耳; V 1 mk V volt 伏,伏特
A 1 μm A amp,ampere 安培; Ah 1 m Ah amp_hour 安时
Hz 1 kMGT Hz hertz 赫兹,赫; Pa 1 hkMG Pa pascal 帕
B 1 kMGTP B byte 字节; B 1/8 kMG b,bit bit 比特
mol 1 nμm mol mole 摩尔; N 1 k N newton 牛顿
Sv 1 μm Sv sievert 希沃特; Gy 1 m Gy gray 戈瑞
eV 1 kMGT eV electronvolt 电子伏
"""
_PREFIXES = """p -12 pico 皮; n -9 nano 纳; μ -6 micro 微; m -3 milli 毫; c -2 centi 厘
d -1 deci 分
h 2 hecto 百; k 3 kilo 千; M 6 mega 兆; G 9 giga 吉; T 12 tera 太; P 15 peta 拍"""
_SQUARE = "{}²", "{}2", "square_{}", "sq_{}", "sq._{}", "平方{}"
_CUBIC = "{}³", "{}3", "cubic_{}", "立方{}"

Table = dict[str, list[Unit]]


def _key(spelling: str) -> str:
    """Words are the same in any case and number. Symbols are not: mW is not MW."""
    spelling = re.sub("[ _-]", "_", spelling)
    if re.search("[A-Za-z]{4}", spelling):
        return spelling.lower().removesuffix("s")
    return spelling


def _rows(text: str) -> list[list[str]]:
    return [row.split() for row in re.split("[;\n]", text.strip())]


def _table(text: str) -> Table:
    table: Table = {}
    for line in text.strip().split("\n"):
        kind, _, sizes = line.partition(":")
        for size, *spellings in _rows(sizes):
            for spelling in spellings:
                table.setdefault(spelling, []).append(Unit(kind, Fraction(size)))
    return table


def _measures() -> Table:
    table = _table(_MEASURES)
    prefixes = {row[0]: row for row in _rows(_PREFIXES)} | {"": ["", "0", "", ""]}
    for kind, size, taken, *names in _rows(_METRIC):
        for prefix in ["", *taken]:
            _, power, *words = prefixes[prefix]
            unit = Unit(kind, Fraction(size) * Fraction(10) ** int(power))
            for start, ends in zip([prefix, *words], names, strict=True):
                table |= {start + end: [unit] for end in ends.split(",")}
    for spelling, (unit, *_) in list(table.items()):
        if unit.kind == "m":
            table |= {form.format(spelling): [Unit("m²", unit.size**2)] for form in _SQUARE}
            table |= {form.format(spelling): [Unit("m³", unit.size**3)] for form in _CUBIC}
    return table


def _any_of(spellings: Iterable[str]) -> str:
    """A pattern for the longest of these that is not the start of another word."""
    words, symbols, others = [], [], []
    for spelling in sorted(spellings, key=len, reverse=True):
        part = re.escape(spelling).replace("_", "[ -]")
        if re.search("[A-Za-z]{4}|^(?:day|ton|cup|amp|bit)$", spelling):
            words.append(part)
        elif re.search("[A-Za-z0-9²³]$", spelling):
            symbols.append(part)
        else:
            others.append(part)
    word, symbol, other = ("|".join(each) or "(?!)" for each in (words, symbols, others))
    return f"(?:(?:(?i:(?:{word})s?)|{symbol})(?![A-Za-z$])|{other})"


_TABLES = _measures(), _table(_MONEY), _table(_LABELS)
_UNITS: Table = {}
for _each in _TABLES:
    for _spelling, _units in _each.items():
        _UNITS.setdefault(_key(_spelling), []).extend(_units)

_UNLISTED = r"[kmμnp][A-Z][A-Za-z]?\b"  # such as kVA, which is then equal only to itself
UNIT = f"(?:{_any_of([*_TABLES[0], *_TABLES[1]])}|{_UNLISTED})"
CURRENCY = _any_of(each for each in _TABLES[1] if not each.islower() and each[-1] not in "元钱")
LABEL = _any_of(_TABLES[2])


def named(spelling: str) -> list[Unit]:
    """Every unit that a match of `UNIT`, `CURRENCY` or `LABEL` may mean."""
    key = _key(spelling)
    return _UNITS.get(key) or _UNITS.get(key.lower().removesuffix("s"), [Unit(key)])
