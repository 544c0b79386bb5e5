"""The verbs and question forms that mark each level of Bloom's revised taxonomy.

Spellings are American: text is read with `-ise` and `-yse` turned to `-ize` and `-yze`.
"""

import re

LEVELS = ("remember", "understand", "apply", "analyze", "evaluate", "create")
REMEMBER, UNDERSTAND, APPLY, ANALYZE, EVALUATE, CREATE = range(6)


def _by_word(*lists: str) -> dict[str, int]:
    return {word: level for level, words in enumerate(lists) for word in words.split()}


def _patterns(*patterns: tuple[int, str]) -> list[tuple[int, re.Pattern[str]]]:
    return [(level, re.compile(pattern)) for level, pattern in patterns]


# A task that opens with one of these has its level.
FIRM_VERBS = _by_word(
    "define list name state recall label recite memorize match quote enumerate repeat cite spell "
    "mention reproduce underline fill tell circle duplicate",
    "summarize paraphrase restate rephrase reword retell translate classify outline "
    "exemplify clarify convert",
    "apply calculate compute solve simplify implement execute operate sketch dramatize multiply "
    "divide factor factorize manipulate trace draw predict",
    "analyze compare contrast differentiate distinguish categorize deconstruct dissect "
    "deduce infer discriminate debug break inspect diagram separate subdivide",
    "evaluate assess judge justify critique criticize appraise defend argue rate rank recommend "
    "prioritize decide debate grade conclude convince",
    "create design compose invent devise propose formulate hypothesize imagine generate author "
    "suggest rewrite redesign improvise",
)
# These depend on what follows. The level given holds in a question or a short task.
OPEN_VERBS = _by_word(
    "identify recognize locate select choose record indicate point arrange",
    "explain interpret describe discuss illustrate express give report understand review represent",
    "use demonstrate show find determine estimate perform employ practice complete modify change "
    "prepare derive prove make put schedule obtain plot measure",
    "examine investigate relate organize explore test diagnose detect survey group",
    "support verify validate weigh comment critically value",
    "develop construct plan write produce build synthesize combine integrate improve adapt revise "
    "compile assemble rearrange",
)
VERBS = OPEN_VERBS | FIRM_VERBS

# Wording that settles a task's level, whatever its verb. The first match holds.
TASK_FORMS = _patterns(
    (UNDERSTAND, r"\bin your own words\b|^(give|provide) (an?|one|two|three|some) examples?\b"),
    (APPLY, r"^evaluate (the |this )?(following )?(\[math|integral|limit|expression|sum\b|\d)"),
    (APPLY, r"^(find|determine|work out) (the |all |an? )?(value|area|sum|root|\[math)"),
    (APPLY, r"^(find|show|prove|derive|determine)\b.*(\d|\[math)|^(prove|show) that"),
    (APPLY, r"^(round|add|subtract|convert|express|estimate|expand)\b.*(\b\d|\[math)"),
    (REMEMBER, r"^(write|give|provide) (down|the (name|definition|formula|date|symbol|full))"),
    (UNDERSTAND, r"^(write|give|provide) an? (brief |short )?(summary|outline|explanation)"),
    (EVALUATE, r"^(give|state|express|write) your (opinion|view|verdict)"),
    (EVALUATE, r"^(choose|select) .*\b(justify|defend|best|most (\w+ive|appropriate|suitable))"),
    (CREATE, r"^(make up|come up with|think of an?)\b"),
)

# For a direct question. The first match holds; with none, it asks for a fact.
QUESTION_FORMS = _patterns(
    (UNDERSTAND, r"\bin your own words\b|\bbest (describes|explains|summarizes|illustrates)"),
    (
        CREATE,
        r"\b(you|we|be) (\w+ )?(design|invent|create|devise|compose|propose|formulate|improve|"
        r"redesign|develop|adapt|suggest|come up)|\b(new|alternative|original|novel) "
        r"(way|use|ending|design|solution|plan|method)|\bwhat (changes|alternatives?) (would|could|"
        r"can)|\bhow many ways can you|\bpossible solution|\bhow (would|could) you test",
    ),
    (
        EVALUATE,
        r"\byour (opinion|view|judge?ment)|\bdo you (dis)?agree|^do you (think|believe|feel)|"
        r"\bto what extent|\bhow (effective|well|successful|convincing|valid|reliable|important)|"
        r"\bjustif|\b(is|was|would) (it )?(be )?(better|best|right|fair|worth|ethical)\b|"
        r"\b(most|more|least) (important|effective|appropriate|suitable|convincing|valid)|"
        r"\bwould you (have )?(recommend|choose|prefer|select|prioritize|decide)|^should\b|"
        r"\bwhy or why not|\bgood or (a )?bad|\bwhat do you think (about|of)|\bwhat criteria|"
        r"\b(a better|the best) |\bpros and cons",
    ),
    (
        ANALYZE,
        r"\bdiffer(s|ent from|ences?)?\b|\bsimilar(ity|ities)?\b|\bcompare[sd]?\b|\bcontrast|"
        r"\brelat(ionships? between|ed? to|es to)|\bwhat (evidence|conclusions?|inferences?|"
        r"assumptions?|motives?|factors|patterns?)|\b(infer|inferred|concluded?|deduced?)\b|"
        r"\bdistinguish|\bin common\b|\b(underlying|motives?|flaw|fallacy)\b|\bwhat is wrong|"
        r"\bwhy do you think|\bhow (does|do|did) .* (affect|influence|contribute)",
    ),
    (
        APPLY,
        r"\b(calculate|compute|solve)\b|\bhow (would|could|can|do) (you|we|i) (use|apply|show|find)"
        r"|\bwhat (would|will) (happen|result|be)|\bwhat (is|are) the (output|result|value|"
        r"probability|area|volume)|\bhow (many|much|long|far|fast)\b.*\b(will|would|if)\b|"
        r"\b(what|which) \w+ would you|\bwhat would you do|^if\b.*\d|\d\s*[-+*/×÷=^]\s*\d|"
        r"\bwhat does .* (print|return|output)",
    ),
    (
        UNDERSTAND,
        r"(^|, )why\b|\b(meant by|main (idea|point)|an example of|purpose of|role of)\b|"
        r"\bwhat (does|do|did) .* (mean|show|represent|suggest|imply)|"
        r"^how (does|do|did|is|are|can)\b|"
        r"\bwhat can you say|\bwhat (is happening|happens)|\bexplains?\b",
    ),
)

# A question for one of these is a calculation if it comes with numbers to work on.
QUANTITY = re.compile(
    r"\bhow (many|much|long|far|fast|old|high|tall)\b|\bwhat (fraction|percent(age)?)\b|"
    r"\bwhat (is|are|was|were) (\S+ ){0,3}?(\d|(average|mean|median|variance|total|sum|product|"
    r"remainder|ratio|percentage|speed|velocity|acceleration|distance|length|width|height|area|"
    r"volume|perimeter|circumference|radius|angle|slope|mass|weight|density|force|energy|current|"
    r"voltage|resistance|concentration|cost|price|profit|interest|rate)\b)"
)

# The earliest cue in a Chinese task holds, and the longest of those that start together.
CHINESE_TASKS = _by_word(
    "列举 列出 写出 说出 默写 背诵 复述 记住 识记 回忆 指出 识别 定义 名词解释 了解 知道 填写 填空",
    "解释 说明 简述 概述 概括 描述 阐述 阐明 理解 总结 归纳 举例 翻译 叙述 转述 领会 讨论 简答",
    "计算 求解 求出 试求 解方程 化简 应用 运用 使用 利用 实现 演示 画出 绘制 操作 执行 证明 掌握",
    "分析 比较 对比 区分 辨析 辨别 剖析 推断 探究 分解 找出",
    "评价 评估 评判 评论 评述 评析 论证 鉴赏 批判 权衡 辩护 推荐 反驳",
    "设计 创作 创建 创造 构建 构造 提出 制定 拟定 策划 开发 发明 编写 撰写 改编 续写 写一篇",
)
CHINESE_QUESTIONS = _patterns(
    (CREATE, r"(如何|怎样|怎么)(设计|改进|构建)"),
    (
        EVALUATE,
        r"你(认为|是否同意|同意|赞成|怎么看)|是否合理|更(好|合适|优)|最(合适|合理|佳)|如何(评价|看待)",
    ),
    (ANALYZE, r"区别|异同|有(何|什么|哪些)(不同|联系|关系|影响)"),
    (UNDERSTAND, r"为什么|为何|(如何|怎样)理解|含义|什么意思|自己的话"),
    (APPLY, r"(^|[，,])求|(结果|输出|值)(是|为)|等于|\d.*多少|(如何|怎样|怎么)(使用|用|计算|求)"),
    (REMEMBER, r"什么|哪|谁|何时|多少|下列|以下|_{2}|\(\s*\)"),
)
