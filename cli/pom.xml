<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.backdrift</groupId>
    <artifactId>backdrift-parent</artifactId>
    <version>0.2.0</version>
  </parent>

  <artifactId>backdrift-cli</artifactId>
  <description>The command line</description>

  <properties>
    <!-- The launcher asks for "dir", which is the archive unpacked. -->
    <archive.format>tar.gz</archive.format>
  </properties>

  <dependencies>
    <dependency>
      <groupId>dev.backdrift</groupId>
      <artifactId>backdrift-pipeline</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>info.picocli</groupId>
      <artifactId>picocli</artifactId>
      <version>${picocli.version}</version>
    </dependency>
    <dependency>
      <groupId>dev.backdrift</groupId>
      <artifactId>backdrift-analysis</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>dev.backdrift</groupId>
      <artifactId>backdrift-onnx-score</artifactId>
      <version>${project.version}</version>
      <scope>runtime</scope>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <configuration>
          <archive>
            <manifest>
              <mainClass>dev.backdrift.cli.Main</mainClass>
              <addClasspath>true</addClasspath>
            </manifest>
            <manifestEntries>
              <Enable-Native-Access>ALL-UNNAMED</Enable-Native-Access>
            </manifestEntries>
          </archive>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-assembly-plugin</artifactId>
        <version>3.8.0</version>
        <executions>
          <execution>
            <phase>package</phase>
            <goals>
              <goal>single</goal>
            </goals>
            <configuration>
              <descriptors>
                <descriptor>src/main/assembly/archive.xml</descriptor>
              </descriptors>
              <formats>
                <format>${archive.format}</format>
              </formats>
              <finalName>backdrift-${project.version}</finalName>
              <appendAssemblyId>false</appendAssemblyId>
              <attach>false</attach>
              <tarLongFileMode>posix</tarLongFileMode>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
