"""The courses that the sample platform teaches."""

from typing import NamedTuple


class Outline(NamedTuple):
    """A course. Each topic reads `Name < Prerequisite + Prerequisite`, and needs earlier ones."""

    name: str
    subject: str
    topics: str

    def parsed(self) -> list[tuple[str, list[str]]]:
        """Each topic in teaching order, with the names of its prerequisites."""
        parts = (topic.partition(" < ") for topic in self.topics.split("; "))
        return [(name, needs.split(" + ") if needs else []) for name, _, needs in parts]


OUTLINES = (
    Outline(
        "Programming in Python",
        "computer science",
        "Variables; Data types < Variables; Boolean logic < Data types; "
        "Conditionals < Boolean logic; Loops < Conditionals; Functions < Variables + Loops; "
        "Strings < Data types; Lists < Loops; Dictionaries < Lists; Recursion < Functions; "
        "Exceptions < Functions; Classes < Functions + Dictionaries; Unit testing < Exceptions",
    ),
    Outline(
        "Data Structures",
        "computer science",
        "Arrays < Lists; Big-O notation < Loops; Linked lists < Arrays; Stacks < Linked lists; "
        "Queues < Linked lists; Hash tables < Arrays + Dictionaries; "
        "Binary trees < Linked lists + Recursion; Tree traversal < Binary trees + Stacks; "
        "Binary search trees < Binary trees; Balanced trees < Binary search trees; "
        "Heaps < Binary trees + Arrays; Graphs < Linked lists; Tries < Tree traversal + Strings",
    ),
    Outline(
        "Calculus",
        "mathematics",
        "Limits; Continuity < Limits; Derivatives < Limits; Product rule < Derivatives; "
        "Chain rule < Derivatives; Maxima and minima < Derivatives + Continuity; "
        "Riemann sums < Limits; Integrals < Riemann sums; "
        "Integration by parts < Integrals + Product rule; Taylor series < Chain rule; "
        "Partial derivatives < Chain rule; Gradients < Partial derivatives; "
        "Differential equations < Integrals + Derivatives",
    ),
    Outline(
        "Probability",
        "statistics",
        "Sample spaces; Combinatorics < Sample spaces; Conditional probability < Sample spaces; "
        "Independence < Conditional probability; Bayes' theorem < Conditional probability; "
        "Random variables < Sample spaces; Expected value < Random variables; "
        "Variance < Expected value; Binomial distribution < Combinatorics + Independence; "
        "Normal distribution < Variance + Integrals; Covariance < Variance; "
        "Central limit theorem < Normal distribution; Markov chains < Conditional probability",
    ),
    Outline(
        "Algorithms",
        "computer science",
        "Binary search < Arrays; Insertion sort < Arrays + Big-O notation; "
        "Divide and conquer < Recursion + Binary search; Merge sort < Divide and conquer; "
        "Quicksort < Divide and conquer + Insertion sort; Breadth-first search < Graphs + Queues; "
        "Depth-first search < Graphs + Stacks; Topological sorting < Depth-first search; "
        "Greedy algorithms < Merge sort; Shortest paths < Breadth-first search + Heaps; "
        "Minimum spanning trees < Greedy algorithms; Dynamic programming < Divide and conquer; "
        "NP-completeness < Dynamic programming",
    ),
    Outline(
        "Linear Algebra",
        "mathematics",
        "Vectors; Dot products < Vectors; Matrices < Vectors; "
        "Matrix multiplication < Matrices + Dot products; Gaussian elimination < Matrices; "
        "Inverse matrices < Gaussian elimination + Matrix multiplication; "
        "Determinants < Matrix multiplication; Vector spaces < Vectors; "
        "Basis and dimension < Vector spaces; Orthogonality < Dot products; "
        "Least squares < Orthogonality + Inverse matrices; Eigenvalues < Determinants; "
        "Singular value decomposition < Eigenvalues + Orthogonality",
    ),
    Outline(
        "Statistical Inference",
        "statistics",
        "Descriptive statistics; Random sampling < Descriptive statistics; "
        "Standard errors < Random sampling + Variance; "
        "Confidence intervals < Standard errors + Normal distribution; "
        "Hypothesis tests < Standard errors; P-values < Hypothesis tests; T-tests < P-values; "
        "Statistical power < T-tests; Correlation < Covariance; Linear regression < Correlation; "
        "Maximum likelihood < Random variables + Maxima and minima; "
        "Bootstrapping < Confidence intervals; Analysis of variance < T-tests",
    ),
    Outline(
        "Machine Learning",
        "statistics",
        "Supervised learning < Linear regression; Loss functions < Supervised learning; "
        "Gradient descent < Loss functions + Gradients; Logistic regression < Gradient descent; "
        "Overfitting < Supervised learning; Cross-validation < Overfitting; "
        "Regularisation < Overfitting + Loss functions; Decision trees < Supervised learning; "
        "Random forests < Decision trees; Neural networks < Logistic regression + Matrices; "
        "Backpropagation < Neural networks + Chain rule; K-means clustering < Vectors; "
        "Principal component analysis < Eigenvalues + Covariance",
    ),
    Outline(
        "Databases",
        "computer science",
        "Relational tables; Primary keys < Relational tables; Foreign keys < Primary keys; "
        "SQL queries < Relational tables + Boolean logic; Joins < SQL queries + Foreign keys; "
        "Aggregation < SQL queries; Subqueries < Joins + Aggregation; Normal forms < Foreign keys; "
        "Indexes < Primary keys + Balanced trees; Query plans < Indexes + Joins; "
        "Transactions < SQL queries; Isolation levels < Transactions; Replication < Transactions",
    ),
    Outline(
        "Microeconomics",
        "economics",
        "Opportunity costs; Supply and demand < Opportunity costs; "
        "Market equilibrium < Supply and demand; Price elasticity < Supply and demand; "
        "Consumer surplus < Market equilibrium; Utility < Opportunity costs; "
        "Marginal costs < Opportunity costs + Derivatives; Perfect competition < Marginal costs; "
        "Monopolies < Perfect competition + Price elasticity; Game theory < Utility; "
        "Oligopolies < Monopolies + Game theory; Externalities < Consumer surplus; "
        "Public goods < Externalities",
    ),
    Outline(
        "Macroeconomics",
        "economics",
        "Gross domestic product; Inflation < Gross domestic product; "
        "Unemployment < Gross domestic product; Aggregate demand < Supply and demand + Inflation; "
        "Business cycles < Aggregate demand + Unemployment; Money supply < Inflation; "
        "Interest rates < Money supply; Monetary policy < Interest rates; "
        "Fiscal policy < Business cycles; Public debt < Fiscal policy + Interest rates; "
        "International trade < Opportunity costs; Exchange rates < International trade; "
        "Economic growth < Gross domestic product",
    ),
    Outline(
        "Mechanics",
        "mathematics",
        "Velocity < Derivatives; Acceleration < Velocity; Projectile motion < Acceleration; "
        "Newton's laws < Acceleration + Vectors; Friction < Newton's laws; "
        "Work and energy < Newton's laws + Integrals; Momentum < Newton's laws; "
        "Collisions < Momentum + Work and energy; Circular motion < Newton's laws; "
        "Torque < Circular motion; Angular momentum < Torque + Momentum; "
        "Gravitation < Circular motion; Harmonic motion < Work and energy",
    ),
)

# On a large platform a topic is taught as several concepts.
FACETS = ("applications", "special cases", "common mistakes", "theory", "history", "case studies")

# From the lowest Bloom level to the highest.
QUESTIONS = {
    "remember": ("State the definition of {}.", "List the main facts about {}."),
    "understand": ("Explain {} in your own words.", "Summarise the idea behind {}."),
    "apply": ("Use {} to solve the problem shown.", "Apply {} to the example from the lecture."),
    "analyze": (
        "Compare two approaches to {} and identify where they differ.",
        "Examine this worked example of {} and find the faulty step.",
    ),
    "evaluate": (
        "Judge whether this argument about {} holds, and justify your verdict.",
        "Assess the strengths and weaknesses of this use of {}.",
    ),
    "create": ("Design a project of your own that uses {}.", "Devise a new problem about {}."),
}
