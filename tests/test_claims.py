"""What `check_claim` lets a sentence say, given its quotations."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from blackboard import Citation
from blackboard.roles.citations import check_claim, unsourced

# Each line is: what the source says => what may be said; ... => what may not; ...
FIGURES = """
3 000 tonnes => 3,000 tonnes; 3000 t; three thousand tonnes; 3000吨; 三千噸 => 3 tonnes; 3,000 kg
3\u2009000 tonnes a year => 3,000 tonnes; 3,000 tonnes annually; 每年3000吨 => 3,000 tonnes a day
3'000 francs => CHF 3,000 => 3 francs; $3,000
3.000 tonnes => 3,000 tonnes => 3 tonnes
1.234.567 people => 1,234,567 people; about 1.2 million => 1.234 people; 1.2 million
1.234,5 kg => 1,234.5 kg => 1.2345 kg; 5 kg
1.250 kg, or 2,5% => 1,250 kg; 2.5% => 1.25 kg
1.234 s => 1,234 ms => 1,234 s
₹1,50,000 => 150,000 rupees; Rs. 1.5 lakh => ₹50,000; $150,000
1,5 percent => 1.5%; 百分之一点五 => 5 percent; 15%; 1%
0,125 g => 125 mg => 125 g
$1.5M => $1.5 million; 1,500,000 dollars; US$1.5m; 150万美元 => $1.5B; $1.5; €1.5M; 150万元
£2bn => 2 billion pounds; 20亿英镑; GBP 2B => £2m; $2bn
HK$40 => 40港元; $40 => US$40; 40美元
40k users => 40,000 users; 40K users; 4万人 => 40 users
5M users => 5 million users; 5m users => 5 users; 5 m
3 million => 3,000,000; three million; 300万; 三百萬; 3 × 10⁶; 3e6 => 3; 3 billion; 3亿
1亿2000万元 => 1.2亿元; 120 million yuan; 一点二億元 => 2000万元; 1亿元
3.5万亿元 => 3.5 trillion yuan => 3.5亿元; 3.5万元
one hundred and five bins => 105 bins => 100 bins; 5 bins
two million three hundred thousand => 2.3 million => 2 million
two and a half hours => 2.5 hours; 150 minutes => 2 hours
1½ cups => 1.5 cups; 1 1/2 cups => 1 cup; ½ cup
65% => about two-thirds; 近三分之二 => two-thirds; three quarters
40% => ４０％; forty per cent; 百分之四十; 四成; 40.0%; 40 => 40 percentage points; 40 bins; 40‰
2 percentage points => 2个百分点; 2 pp; 200 basis points => 2%; two percent
40 days => 40天; a 40-day wait; forty days => 40%; 40 hours; $40; 40 people
40 people => 40 adults; 40人 => 40%; 40 kg; 40天
40 => 40 people => 40%; 40 kg; 40元
5 mg => 5 milligrams; 5毫克; 5mg; 0.005 g => 5 kg; 5 g; 5 mL; 5 mg/kg; 5公斤; five kilograms
5 kg => 5 kilograms; 5公斤; 5千克; 五千克; 5,000 g; 10斤; **5** kg => 5 km; 5斤; 5000 kg
50 µg => 50 mcg; 50 μg; 50 micrograms; 50微克 => 50 g; 50 mg
3 mW => 3 milliwatts => 3 MW; 3 mWh
8 GB => 8 gigabytes => 8 Gb; 8 MB
100 Mbps => 100 Mbit/s => 100 MB/s
20 m² => 20 square metres; 20平方米; 20 m^2 => 20 m; 20 m³
55 °C => 55℃; 55 degrees; 55攝氏度; 55度 => 55 °F; 55 degrees Fahrenheit
5 miles => 8 km; 5英里 => 5 km; 9 km
three weeks => 21 days; 三周; 3個星期 => three months; 三个月
a 25-year-old => aged 25; 25岁 => 25 kg
60 km/h => 60 kilometres per hour; 每小时60公里; 时速60公里 => 60 km; 60 mph; 60 km/s
5 mg/kg => 5 mg per kg; 5 mg kg⁻¹; 每公斤5毫克 => 5 mg; 5 mg/L
5 mg/kg/day => 5 mg per kg per day; 5 mg/kg => 5 mg/kg/week; 5 mg a day
每天5毫克 => 5 mg a day; 5 mg daily => 5 mg a week; 每周5毫克
an annual yield of 3 tonnes => 3 tonnes a year => 3 tonnes a month
500 requests per second => 500 requests/s => 500 requests per minute
3倍 => three times; 3x; threefold => 3%; four times
phase 1, with 3 patients => Phase I; 第1期; 一期 => phase 3; Phase III; 第3期; 第三期; 3期
the third phase => phase 3; 第3階段 => phase 2; 3 kg
version 2 => v2; 第2版 => version 3; v3; 2 days; phase 2
3.11.2 => version 3.11.2 => 3.11.3; 3.11
type 2 diabetes => 2型糖尿病 => type 1 diabetes; 1型
COVID-19 in Step 3 => COVID-19 => 19 people; 3 bins
May be so => nothing => 5%; 5; 5月; 5 people
On March 5, 2020 => 2020年3月5日; 2020-03-05; 5 Mar 2020 => 3%; 3; May 5, 2020; 2020年5月
2020-03-05 => 5 March 2020 => 3 May 2020; 2021
in 2019 => 2019年; 二〇一九年 => about 2,000 people; 2019 kg; over 2,000
1998–99 => 1998 to 1999 => 1997
the 1990s => 1990年代; 1990 => 1990 seconds
10 to 20 days => 10–20 days; 10至20天; 10~20天; 10 days => 10–20%; 15 days; 10 to 30 days
10–20% => between 10% and 20%; 10 to 20 percent => 10 days; 5–20%; -20%
10 kg in 20 days => 20 days => 10 to 20 days; between 10 and 20 days
$10–20 million => $10 million to $20 million => $10; €20 million
3至5万元 => 3万元; 30,000 to 50,000 yuan => 3元
from 500 to 2 million => 500 => 500 million
5, 10 or 20 mg => 5 mg; 10 mg => 5 kg
14.4±1.0 ms => 14.4 ms; 14.4 ms ± 1.0; 14.4 +/- 1 ms => 14.4 s; 14.4±2.0 ms
10⁻³ M => 0.001; 1e-3; 10^-3; 10^(−3) => 10; 10³; 3
5 × 10³ kg => 5,000 kg; 5 x 10^3 kg; 5 tonnes => 5 kg; 5 × 10⁴ kg; 10³ kg
-5 °C => −5 °C; minus 5 degrees; 零下五度; 5 degrees below zero => 5 °C
5 °C => 5 °C => -5 °C; 零下5度
-5% => a fall of 5%; 下降5% => a rise of 5%
12.1 ms => about 12 ms; ~12 ms; 约12毫秒; 12毫秒左右; over 12 ms; under 15 ms => 12 ms; about 15 ms
12.1 ms => at least 10 ms; no more than 13 ms => under 12 ms; over 1 ms; under 1 s
12.1 ms => 不到13毫秒 => nearly 12 ms
99.9995% => over 99.99%; 超過99.99%; nearly 100% => 99.99%; 100%; under 99.99%; about 90%
1,987 people => nearly 2,000; 近2000人; 1900多人; 1900餘人 => over 2,000; 2000多人
1,987 people => 1,900+ people => 2,000+ people
34万元 => 30多万元; 三十余万元; 30万元以上 => 40多万元; 30万元以下
40 kg => at least 40 kg; about 40 kg => more than 40 kg; less than 40 kg
more than 40% => over 40%; at least 40%; 四成以上 => under 40%; nearly 40%; 不超过40%; under 50%
up to 40 kg => at most 40 kg; 不得超过40公斤 => at least 40 kg; over 30 kg; 40 kg or more
25% => up to 25%; at most 30% => up to 40%; 最高40%; a maximum of 40%
500,000 => half a million => a million
half of them => 50% => 25%
in the first half of a quarter, a third party came second => 2nd => 50%; 25%; 2 people
5 kVA => 5 kVA => 5 kW; 5 mM
€12.500, or 5 M€ => 12,500 euros; €5 million => €12.50; €5
most => two ways => nine out of ten; one in five; three times
0.5 kg => .5 kg; ½ kg => .6 kg; .6; ¾ kg
must not exceed 5 mg => no more than 5 mg => more than 5 mg
it rose [12] by 40 [3, 7] kg => 40 kg => 12; 3; 7 kg
in 2019¹²,¹³ to 45%¹⁴ and 6 kg^15 => 2019; 45%; 6 kg => 12; 13; 14; 15; 201912
some => 24/7; 7×24小时; CO2; CO₂; COVID-19; GPT-4; Step 3; 第3步 => 24 hours
some => one of two ways; so [1] => 1\u200b5; Forty-two
some => 一些人十分小心，千万不要，万一一起，第三步，两三天，四周，百姓，三种 => 三个月
some => 一成不变 => 一成
sales fell 12% => a drop of 12%; 12% lower; 下降了12%; 12% => it rose 12%; a 12% increase; 增长12%
同比增长12% => up 12%; it grew by about 12%; +12% => down 12%; 同比下降12%; 负增长12%
costs rose 5% and sales fell 5% => it fell 5%; it rose 5% => it fell 6%
at 9:30 am => 9:30 a.m.; 上午9点 => 9:30 pm; 晚上9点
in AD 500 => 500 CE; 公元500年 => 500 BC; 公元前500年
in the second quarter => Q2; 2Q; 第二季度 => Q3; 第3季度
每周翻堆两次 => twice a week; 每周两次 => twice a day; 每天两次; 每周五次
一个半小时 => 90 minutes; 1.5小时 => 两个半小时; 一个半月
吃两片，打八折 => 两片; 八折 => 三片; 五折
"""
TABLES = """
Latency (ms) | Share %//cell | 14.4±1.0 | 40 => 14.4 ms; 1 ms; 40% => 14.4 s; 40 ms; 14.4%
Tonnes | Trees//Russet | 14 | 120 => 14 tonnes; 120 trees => 120 tonnes; 14 kg
2019 | 2020//Revenue ($M) | 40 | 1,200 => $40 million in 2019; $1.2 billion => $40; €40M
Sales | Growth (%)//Acme | $40 | 5 => $40 million; 5% => $40; 5 million // Results, in millions
收入 | 员工人数 | 增长率//甲 | 1200 | 85 | 5% => 1200万元; 85人; 5% => 1200元; 85万元 // 單位：萬元
Year | Output//Mill | 2019 | 14 => 14,000 tonnes in 2019 => 14 tonnes // Output (thousand tonnes)
Dose (mg/kg) | Cost per day//Adult | 5 | 12 => 5 mg per kg => 5 mg; 12 days
Growth | Year//East | (10.0%) | 2019 => it fell 10% => it rose 10%
Size//Small | 12 => 12 => 12 days // Results after 5 days
latency (ms) / write | count//1D | 14.4 | 12 => 14.4 ms => 12 ms
Day 1 | 5-year rate//Tonnes | 14 | 3 => 14 tonnes => 14 days; 3 years
人口（万人） | 面积（亩）//甲 | 14 | 3 => 14万人; 3亩 => 14人; 3万亩
Time (s) | Mass//Run | 3 ms | 2 kg => 3 ms; 2 kg => 3 s
"""


def cases():
    for line in FIGURES.strip().split("\n"):
        source, right, wrong = line.split(" => ")
        yield f"We saw: {source}.", right, wrong
    for line in TABLES.strip().split("\n"):
        line, _, caption = line.partition(" // ")
        table, right, wrong = line.split(" => ")
        yield f"{caption}\nName | {table}".replace("//", "\n").strip(), right, wrong


@pytest.mark.parametrize(("source", "right", "wrong"), list(cases()))
def test_a_figure_needs_its_value_and_its_unit(source, right, wrong):
    def passing(said):
        return [each for each in said.split("; ") if not check_claim(f"It is: {each}.", source)]

    assert (passing(right), passing(wrong)) == (right.split("; "), [])


@pytest.mark.parametrize(
    ("sentence", "source", "cause"),
    [
        ("Take 5 kg.", "Take 5 mg for 3 days.", "The source says 5 mg, not 5 kg."),
        ("It cost $1.5B.", "In 2019 it cost $1.5M.", "The source says $1.5M, not $1.5B."),
        ("It is under 40%.", "It is over 40%.", "The source says over 40%, not under 40%."),
        ("It took 14.4 s.", "Op | Time (ms)\nwrite | 14.4", "The source says 14.4 ms, not 14.4 s."),
        ("It saves 40%.", "It saves a lot.", "The figure 40% has no source."),
        ("See www.soil.example.", "See there.", "not among the sources."),
        ("So say Li et al.", "So it is.", "not among the sources."),
        ("7 kg, " * 201, "It is 7 kg.", "too many to check."),
        ("It is so. " * 1001, "So it is.", "too long to check."),
    ],
    ids=lambda value: value[:20],
)
def test_a_problem_names_its_cause(sentence, source, cause):
    (problem,) = check_claim(sentence, source)
    assert problem.problem.endswith(cause)


def test_any_quotation_may_bear_a_figure_out_and_each_is_a_string():
    assert not check_claim("It is 5 kg, for 3 days.", "It is 5 kg.", "For 3 days.")
    assert check_claim("It is 5 kg.")
    with pytest.raises(TypeError, match="was given a list"):
        check_claim("It is 5 kg.", ["It is 5 kg."])


MEAT = "Do not add meat to the heap."


@pytest.mark.parametrize(
    ("sentence", "source", "is_right"),
    [
        ("The guide says “add meat to the heap”.", MEAT, False),
        ("The guide says 'add meat'.", MEAT, False),
        ("The guide says “do add meat”.", MEAT, False),
        ("The guide says “add meat”, not fish.", MEAT, False),
        ("It is “safe”.", "It isn’t safe.", False),
        ("It says “you can”.", "Sadly you can't.", False),
        ("It says “add meat”.", "Never do these:\nAdd meat", False),
        ("It says “add meat”.", "Never do any of these things:\nAdd meat", False),
        ("It says “add meat”.", "Do not, in any case, add meat.", False),
        ("It says “add fish”.", "Do not add meat, add fish.", True),
        (
            "It found “that heaps cause disease”.",
            "No study has shown that heaps cause disease.",
            False,
        ),
        ("指南说“加入肉类”。", "不要在堆肥中加入肉类。", False),
        ("指南說‘加肉’。", "請勿加肉。", False),
        ("指南说不要“加入肉类”。", "不要在堆肥中加入肉类。", True),
        ("指南说“加入落叶”。", "不同的季节都可以加入落叶。", True),
        ("The guide says not to “add meat to the heap”.", MEAT, True),
        ("The guide warns against it: “add meat”.", MEAT, True),
        ("It is not “no”.", "Say not no.", True),
        ("It says “do not add meat”.", MEAT, True),
        ("Leaves go on “the heap”.", MEAT, True),
        ("It says “add water to it”.", "If it is not damp, add water to it.", True),
        ("It says “add meat”.", "Do not add meat at first. Later, add meat.", True),
        ("He said '" + "all of it is made up " * 40 + "indeed'.", MEAT, False),
        ("He said ‘the workers’ heap is all made up’.", "Of the workers’ heap.", False),
        ("他说‘这些话全都是编造出来的’。", MEAT, False),
        ("The 'greens' are all of the gardeners' best friends.", MEAT, True),
    ],
    ids=lambda value: str(value)[:30],
)
def test_quoted_words_are_the_sources_and_keep_its_negation(sentence, source, is_right):
    assert (not check_claim(sentence, source)) == is_right


@pytest.mark.parametrize(
    ("markdown", "is_right"),
    [
        ("```\nIt saves 40% of waste.\n```", False),
        ("```python\nrevenue = 4500000\n```", False),
        ("```python\nrun(10)  # 4500 users agree\n```", False),
        ('```python\nprint("Deaths fell to 4500")\n```', False),
        ('~~~json\n{"deaths": 4500}\n~~~', False),
        ("So.\n\n    users: 4,500", False),
        ("It saves `40%`.", False),
        ("It has a size: 4500.", False),
        ("It is big (size = 4500).", False),
        ("It is hot [1].\n\n```\nheat: 55 °C\n```", True),
        (
            "```python\nn = 0\nfor i in range(100):\n    n += rows[i][12] * 2\nport = 8080\n```",
            True,
        ),
        ("```sh\npip install click==8.5.1\nserve --port 8080 --host 127.0.0.1\n```", True),
        ("Call `sleep(30)` on `rows[i]`, at `http://localhost:8000`.", True),
        ("## Phase 1: Prepare\n\n## 第一阶段：准备", True),
        ("| Heap | Heat (°C) |\n|-|-|\n| Ours | 55 [1] |", True),
        ("| Heap | Mass (kg) |\n|-|-|\n| Ours | 55 [1] |", False),
        ("It says “It reaches 55 °C. Then it cools down” [1].", True),
        ("It says “It reaches 55 °C. Then it all burns” [1].", False),
    ],
)
def test_code_tables_and_quotations_in_an_article(markdown, is_right):
    cited = Citation(number=1, source="a", place="b", quote="It reaches 55 °C. Then it cools down.")
    assert (not list(unsourced(markdown, [cited], ""))) == is_right


BITS = [
    *"0159,.-–%$ '/()^±×~|:两十百万点〇成第期年月多½³⁻eKmİſ٣",
    *["000", "10", "2019", " kg", " to ", " million", "twenty ", "one ", "third", "百分之", "分之"],
    *["over ", "约", "phase ", "May ", " per day", "[12]", "“no”", " not ", "II", "www.a.org"],
]
TEXTS = st.lists(st.sampled_from(BITS), max_size=14).map("".join)


@settings(max_examples=300, derandomize=True)
@given(TEXTS)
@example("www.a.org[12]")
@example(" not “no”")
def test_a_sentence_that_repeats_its_quotation_passes(some):
    quotation = f"We saw {some} there"
    assert not check_claim(quotation, quotation)
    assert not check_claim(f"{quotation} [1].", f"{quotation}.")
    check_claim(some, f"{some}\na | {some}\n{some} | 5")


@settings(derandomize=True)
@given(st.integers(1000, 10**12), st.sampled_from(", '\u202f"), st.integers(1, 999))
def test_separators_change_no_value(number, separator, more):
    source = f"It is {number:,} kg".replace(",", separator)
    assert not check_claim(f"So: {number} kg", source)
    assert check_claim(f"So: {number + more} kg", source)


def test_a_verb_may_stand_between_a_negation_and_its_bound():
    source = "The daemon never used more than 0.3% of one core."
    assert check_claim("It used at most 0.3% of one core.", source) == []
    assert check_claim("It used more than 0.3% of one core.", source)
    assert check_claim("It is at most 40%.", "It is not just over 40%, but rising.")


@pytest.mark.parametrize(
    ("quotation", "true", "false"),
    [
        (
            "销量由586.7万片增加36.7%至本年的802.1万片。",
            "销量增长36.7%至802.1万片。",
            "销量增长63.7%至802.1万片。",
        ),
        ("连续跨越8万亿、9万亿三个大台阶。", "已跨过9万亿台阶。", "已跨过10万亿台阶。"),
        ("利用率为89.6%，环比增长 4.1 pct。", "环比提高4.1个百分点。", "环比提高4.1%。"),
        ("It was 74.4 = 58.1 + 16.3 msec.", "It took 74.4 ms.", "It took 74.4 s."),
        ("项目 | 项目 | 2024 年\n净利润 | 占比% | 0.6", "占比为0.6%。", "占比为0.6元。"),
        (
            "It held 580 MB/s for the last week.",
            "It held 580 MB/s for a week.",
            "It held 580 MB a week.",
        ),
        ("It does 11,200 tps.", "It does 11,200 transactions per second.", "It does 11,200 a day."),
        ("Choose one of them.", "Settle the level first.", "Settle on level 2."),
        ("工作满1年的，年休假5天。", "每年可休5天。", "每月可休5天。"),
        (
            "按终止前十二个月的平均工资支付。",
            "可每月索要离职前十二个月的平均工资。",
            "按前六个月的平均工资支付。",
        ),
    ],
)
def test_figures_as_reports_and_laws_write_them(quotation, true, false):
    assert (check_claim(true, quotation), bool(check_claim(false, quotation))) == ([], True)
